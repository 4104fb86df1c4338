"""`octaflow train` and `octaflow evaluate` on folders of pairs, with a toy network."""

import csv
import json
import pathlib

import numpy as np
import pytest
from PIL import Image

import octaflow_jax
from octaflow_jax import io
from octaflow_jax.inference.folder import read_model
from octaflow_jax.launch import configs
from octaflow_jax.launch.cli import main
from octaflow_jax.tasks.flow_scores import flip_blend, flow_scores
from octaflow_jax.training.overrides import override
from octaflow_jax.training.starting import build_network

TOY = ["--set=network=toy", "--set=encoder=", "--set=task.crop=16,16", "--set=task.protocol=whole"]
SHORT = ["--steps=3", "--batch_size=2", "--set=validations=1", "--set=checkpoints=1", "--in_memory"]


def write_pairs(folder, names, seed=0, shape=(40, 56)):
    rng = np.random.default_rng(seed)
    for name in names:
        image = np.uint8(
            np.kron(rng.uniform(0, 255, (shape[0] // 4, shape[1] // 4)), np.ones((4, 4)))
        )
        io.write_png(folder / "octa" / f"{name}.png", image)
        io.write_png(folder / "odt" / f"{name}.png", np.uint16(4000 + 150.0 * image))
    return folder


@pytest.fixture
def pairs(tmp_path):
    return write_pairs(tmp_path / "pairs", [f"mouse{m}/{s}" for m in range(5) for s in "ab"])


def train(config, pairs, workdir, *flags):
    return main(["train", f"--config={config}", f"--data={pairs}", f"--workdir={workdir}", *flags])


def read(path):
    with path.open() as lines:
        return json.load(lines) if path.suffix == ".json" else list(csv.DictReader(lines))


def test_train_then_evaluate_scores_only_unseen_scans_as_predict_gives_them(
    tmp_path, pairs, capsys
):
    run, flagfile = tmp_path / "run", tmp_path / "flags"
    flagfile.write_text("\n".join([*TOY, *SHORT, "--set=optimizer.rate=0.05"]))
    assert train("awake", pairs, run, f"--flagfile={flagfile}") == 0
    assert read(run / "run.json")["settings"]["optimizer.rate"] == 0.05

    valid = np.arange(56) < np.full((40, 1), 30)
    for path in (pairs / "octa").rglob("*.png"):
        io.write_png(tmp_path / "masked/valid" / path.relative_to(pairs / "octa"), valid)
    for part in ("octa", "odt"):
        (tmp_path / "masked" / part).symlink_to(pairs / part)
    out = tmp_path / "out"
    flags = [f"--data={tmp_path / 'masked'}", f"--out={out}", "--pictures=1", "--in_memory"]
    assert main(["evaluate", f"--model={run}", *flags]) == 0
    assert "left out 8" in capsys.readouterr().out
    metrics, rows, model = (
        read(out / "metrics.json"),
        read(out / "scans.csv"),
        octaflow_jax.load_model(run),
    )
    errors = []
    for row in rows:
        octa, odt = (
            np.array(Image.open(pairs / p / f"{row['scan']}.png")) for p in ("octa", "odt")
        )
        errors.append(np.mean(abs(model.predict(octa).speed / (odt / 1000) - 1)[valid]))
    assert [float(row["abs_rel"]) for row in rows] == pytest.approx(errors, rel=1e-5)
    assert (metrics["images"], metrics["left_out"]) == (2, 8)
    assert metrics["abs_rel"] == pytest.approx(np.mean(errors), rel=1e-5)
    assert Image.open(out / "pictures" / f"{rows[0]['scan']}.png").width > 1000

    own = octaflow_jax.evaluate(run)
    assert [row["scan"] for row in own.rows] == [row["scan"] for row in rows]
    assert own.means["rmse"] == pytest.approx(read(run / "test/metrics.json")["rmse"])

    large = write_pairs(tmp_path / "large", ["x"], seed=1, shape=(500, 1000))
    octa = np.array(Image.open(large / "octa/x.png"))[10:490, 20:980]
    blend = flip_blend(model.predict(octa).speed, model.predict(octa[:, ::-1]).speed[:, ::-1])
    published = octaflow_jax.evaluate(
        model, large, protocol="published", data_options={"in_memory": True}
    )
    assert published.means == pytest.approx(flow_scores(blend, 4 + 0.15 * octa), rel=1e-4)

    # A corrected label is another run.
    trained = next(
        p for p in (pairs / "odt").rglob("a.png") if p.parent.name not in rows[0]["scan"]
    )
    io.write_png(trained, np.array(Image.open(trained)) + 1)
    assert train("awake", pairs, run, f"--flagfile={flagfile}") == 1
    assert "labels_of_pairs was" in capsys.readouterr().err


def test_fine_tuning_through_stored_data_keeps_what_the_first_model_saw(tmp_path, pairs, capsys):
    assert (
        train("awake", pairs, tmp_path / "first", *TOY, *SHORT, "--set=data.pairs.fold=none") == 0
    )
    few = write_pairs(tmp_path / "few", "abc", seed=2)
    flags = [
        f"--init={tmp_path / 'first'}",
        "--set=task.crop=16,16",
        f"--prepared={tmp_path / 'p'}",
    ]
    assert train("finetune", few, tmp_path / "second", *flags, *SHORT[:-1]) == 0
    assert list((tmp_path / "p").rglob("dataset_info.json"))
    for folder, count in ((few, 3), (pairs, 10)):
        flags = [f"--data={folder}", f"--out={tmp_path / 'out'}", "--in_memory"]
        assert main(["evaluate", f"--model={tmp_path / 'second'}", *flags]) == 1
        assert f"trained or selected on all {count}" in capsys.readouterr().err
    small = {"in_memory": True, "count": 2, "options": (("shape", (40, 56)),)}
    fresh = octaflow_jax.evaluate(tmp_path / "second/model", data_options=small)
    assert len(fresh.rows) == 2 and "synthetic" in str(fresh)


def test_the_authors_split_files_decide_the_test_scans(tmp_path):
    pairs = write_pairs(tmp_path / "pairs", "abcde")
    for split, names in (("train", "abd"), ("test", "ce")):
        (pairs / f"{split}.txt").write_text("".join(f"octa/{n}.png odt/{n}.png\n" for n in names))
    lists = ["--train_list=train.txt", "--test_list=test.txt"]
    assert train("awake", pairs, tmp_path / "run", *TOY, *SHORT, *lists) == 0
    assert [row["scan"][-1] for row in read(tmp_path / "run/test/scans.csv")] == ["c", "e"]


def test_cross_validation_tests_each_scan_once_and_tabulates_the_folds(tmp_path, pairs, capsys):
    run = tmp_path / "run"
    assert train("cross_validation", pairs, run, *TOY, *SHORT, "--set=floors=true") == 0
    folds = [run / f"octaflow/fold{fold}_seed0/test" for fold in range(5)]
    tested = [[row["scan"] for row in read(fold / "scans.csv")] for fold in folds]
    assert sorted(tested) == [[f"mouse{m}/a", f"mouse{m}/b"] for m in range(5)]
    errors = [read(fold / "metrics.json")["rmse"] for fold in folds]
    table = (run / "table.md").read_text()
    assert f"{np.mean(errors):.3f} ± {np.std(errors, ddof=1):.3f}" in table
    assert table in capsys.readouterr().out and table.count("5 of 5") == 3
    rmse = {row["variant"]: float(row["rmse"]) for row in read(run / "runs.csv")}
    assert rmse["brightness_lookup"] < rmse["constant"] / 2


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--config=nothing"], 1, "choose from finetune"),
        (["--config=awake"], 1, "give --data DIR"),
        (["--config=cross_validation", "--data=flat", "--in_memory"], 1, "--ungrouped"),
        (["--config=comparison", "--data=flat", "--init=cortex"], 1, "compares networks"),
        (["--config=ablation", "--only=branches_9"], 1, "variants are branches_3"),
        (["--config=awake", "--set=steps"], 2, "PATH=VALUE"),
        (["--config=awake", "--processes=2"], 2, "--coordinator"),
    ],
)
def test_a_wrong_launch_is_refused_before_any_file(
    tmp_path, monkeypatch, capsys, flags, status, message
):
    monkeypatch.chdir(tmp_path)
    write_pairs(pathlib.Path("flat"), "abcdef")
    assert main(["train", "--workdir=run", *flags]) == status
    assert message in capsys.readouterr().err and not (tmp_path / "run").exists()


@pytest.mark.parametrize("name", configs.CONFIGS)
def test_every_run_of_a_named_config_has_a_network_that_takes_its_options(name):
    setup = configs.named(name)
    runs = [setup]
    if isinstance(setup, octaflow_jax.Experiment):
        runs = [config for variant in setup.variants for _, config in setup.runs(variant)]
        assert len({repr(config) for config in runs}) == len(runs) > 1
    for config in runs:
        for changes in config.stages.values() or [{}]:
            stage = override(config, changes)
            if stage.init:
                start = read_model(stage.init)
                stage = override(stage, {"network": start.network, "options": start.options})
            assert set(getattr(stage.task, "heads", ["speed"])) <= set(build_network(stage).maps)


def test_the_published_recipe(capsys):
    assert main(["train", "--config=anesthetized", "--print_config"]) == 0
    assert {
        'network = "octaflow"',
        "batch_size = 8",
        "epochs = 50",
        "task.crop = [480, 960]",
        "optimizer.rate = 0.0002",
        "optimizer.final_rate = 2e-05",
        'optimizer.schedule = "polynomial"',
    } <= set(capsys.readouterr().out.splitlines())
