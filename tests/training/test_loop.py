"""The loop, its workdir and its faults, on a toy network."""

import dataclasses
import json
import os
import signal

import chex
import filelock
import jax
import numpy as np
import orbax.checkpoint as ocp
import pytest
import tensorboardX
from tensorboardX.proto.event_pb2 import Event

from octaflow_jax.errors import InputError
from octaflow_jax.inference import folder
from octaflow_jax.inference.folder import read_model
from octaflow_jax.inference.model import Model
from octaflow_jax.tasks.flow import Flow
from octaflow_jax.training import loop
from octaflow_jax.training.stages import train_stages
from tests.training import toy


def events(workdir):
    for path in (workdir / "tensorboard").iterdir():
        data = path.read_bytes()
        while data:
            size = int.from_bytes(data[:8], "little")
            yield Event.FromString(data[12 : 12 + size])
            data = data[16 + size :]


def at_step(monkeypatch, number, action):
    """Replaces the rate of one update, counted from 0, by `action(rate)`."""
    schedule = loop.learning_rate

    def rate(optimizer, step, *rest):
        value = schedule(optimizer, step, *rest)
        return action(value) if step == number else value

    monkeypatch.setattr(loop, "learning_rate", rate)


def test_a_run_learns_logs_and_exports_the_best_validated_weights(tmp_path, monkeypatch):
    at_step(monkeypatch, 10, lambda rate: 5.0)  # Spoils the last weights.
    toy.train(tmp_path)
    losses = [entry["loss"] for entry in toy.log(tmp_path, "train")]
    assert len(losses) == 12 and losses[9] < 0.7 * losses[0]
    scores = {entry["step"]: entry["rmse"] for entry in toy.log(tmp_path, "validation")}
    saved = read_model(tmp_path)
    assert list(scores) == [4, 8, 12] and saved.info["step"] == min(scores, key=scores.get) < 12
    assert saved.seen == {*toy.TRAIN["pairs"].hashes, *toy.VALIDATION["pairs"].hashes}

    model = Model(saved)
    errors = [
        Flow().report(model.predict_pixels(scan["image"]).maps, scan)["rmse"]
        for scan in toy.VALIDATION["pairs"]
    ]
    assert min(scores.values()) == pytest.approx(np.mean(errors), rel=1e-5)
    kinds = {v.tag: v.WhichOneof("value") for e in events(tmp_path) for v in e.summary.value}
    assert kinds["train/loss"] == "simple_value" and kinds["Prediction"] == "image"


@pytest.mark.parametrize(
    ("number", "ending"), [(signal.SIGTERM, SystemExit), (signal.SIGINT, KeyboardInterrupt)]
)
def test_a_signal_saves_first_and_the_same_call_resumes(tmp_path, monkeypatch, number, ending):
    unbroken = toy.train(tmp_path / "unbroken")
    handler = signal.getsignal(number)
    at_step(monkeypatch, 2, lambda rate: os.kill(os.getpid(), number) or rate)
    with pytest.raises(ending):
        toy.train(tmp_path / "run")
    assert toy.saves(tmp_path / "run") == {"3"} and signal.getsignal(number) is handler
    chex.assert_trees_all_equal(toy.train(tmp_path / "run").variables, unbroken.variables)
    assert [entry["step"] for entry in toy.log(tmp_path / "run", "train")] == list(range(1, 13))


def test_a_run_resumes_after_its_bundled_start_was_renewed(tmp_path, monkeypatch):
    monkeypatch.setattr(folder, "BUNDLED", tmp_path / "bundled")
    start = dataclasses.replace(toy.train(tmp_path / "start"), note="Old.")
    folder.save_model(folder.BUNDLED / "toy", start)
    unbroken = toy.train(tmp_path / "unbroken", {"init": "toy"})
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        at_step(patch, 2, lambda rate: os.kill(os.getpid(), signal.SIGINT) or rate)
        toy.train(tmp_path / "run", {"init": "toy"})

    renewed = toy.train(tmp_path / "renewed", {"options.refined": True})
    folder.save_model(folder.BUNDLED / "toy", renewed)
    resumed = toy.train(tmp_path / "run", {"init": "toy"})
    assert (resumed.checksum(), resumed.note) == (unbroken.checksum(), unbroken.note)


def test_a_run_that_predates_a_field_of_the_task_resumes_with_it_off(tmp_path):
    first = toy.train(tmp_path)
    record = json.loads((tmp_path / "run.json").read_text())
    del record["settings"]["task.vertical_flip"]
    (tmp_path / "run.json").write_text(json.dumps(record))
    with pytest.raises(InputError, match=r"task\.vertical_flip was None and is now True"):
        toy.train(tmp_path, {"task.vertical_flip": True})
    assert toy.train(tmp_path).checksum() == first.checksum()


def test_a_diverged_run_stops_and_keeps_its_last_good_checkpoint(tmp_path, monkeypatch):
    at_step(monkeypatch, 8, lambda rate: np.inf)
    with pytest.raises(InputError, match=r"diverged at step 10 \(the checkpoint of step 6 is kept"):
        toy.train(tmp_path)
    assert toy.saves(tmp_path) == {"6"}
    assert all(np.isfinite(tensor).all() for tensor in read_model(tmp_path).tensors().values())


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # Orbax's readers
def test_a_workdir_serves_one_run_only(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(InputError, match="no checkpoint"):
        at_step(patch, 0, lambda rate: np.inf)
        toy.train(tmp_path, {"seed": 1})  # It saves nothing, so it may be corrected.
    first = toy.train(tmp_path)
    with pytest.raises(InputError, match=r"optimizer\.rate was 0\.03 and is now 0\.1"):
        toy.train(tmp_path, {"optimizer.rate": 0.1})
    with pytest.raises(InputError, match="another run: train_data was"):
        toy.train(tmp_path, data={"pairs": toy.Pairs(5, [16, 16])})
    with filelock.FileLock(tmp_path / ".lock"), pytest.raises(InputError, match="in use"):
        toy.train(tmp_path)
    with pytest.raises(InputError, match="holds other files"):
        toy.train(tmp_path / "model")
    assert toy.train(tmp_path, {"checkpoints": 3}).checksum() == first.checksum()

    for path in (tmp_path / "checkpoints/12").rglob("d/*"):
        path.write_bytes(b"")
    with pytest.raises(InputError, match="12 is damaged"):
        toy.train(tmp_path)
    (tmp_path / "run.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match=r"newer OctaFlow \(format 99"):
        toy.train(tmp_path)
    assert read_model(tmp_path).checksum() == first.checksum()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"select": "min:dice"}, "the validation split has abs_rel"),
        ({"frozen": ("*",)}, "nothing to train"),
        ({"frozen": ("stme",)}, "cannot freeze 'stme'"),
        ({"task.crop": (16, 20)}, "multiple of 8"),
        ({"encoder": "swin"}, "no ImageNet encoder"),
        ({"weights": {"other": 1}}, "weights must name"),
        ({"options.depth": 3}, "no option 'depth'"),
    ],
)
def test_a_config_that_cannot_start_leaves_nothing(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        toy.train(tmp_path / "run", changes)
    assert not (tmp_path / "run").exists()


def test_a_scan_may_not_be_trained_and_validated_on(tmp_path):
    with pytest.raises(InputError, match="same scan"):
        toy.train(tmp_path, data=toy.VALIDATION)


def test_a_later_stage_starts_from_the_selected_weights_and_freezes_some(tmp_path):
    stages = {
        "a": {"optimizer.muon": True},
        "b": {"options.refined": True, "frozen": ("stem", "n*")},
    }
    last = toy.train(tmp_path, {"stages": stages}).tensors()
    first = read_model(tmp_path / "a").tensors()
    changed = {name for name in first if not np.array_equal(first[name], last[name])}
    assert changed == {"params/head/kernel", "params/head/bias"}
    assert "batch_stats/norm/mean" in first and last["params/offset"] != 0
    assert read_model(tmp_path).options == {"width": 4, "refined": True}
    chex.assert_trees_all_equal(toy.train(tmp_path, {"stages": stages}).tensors(), last)


def test_init_carries_over_the_network_its_weights_and_what_it_has_seen(tmp_path):
    first = toy.train(tmp_path / "first", {"options.width": 4, "note": "First."})
    config = dataclasses.replace(toy.CONFIG, network="octaflow", init=str(tmp_path / "first"))
    still = dataclasses.replace(config, select="last", steps=1, optimizer=toy.Optimizer(rate=0))
    others = toy.Pairs(7, [16])
    second = train_stages(still, tmp_path / "second", {"pairs": others}, {})
    assert (second.network, second.options["width"]) == ("toy", 4) and "First." in second.note
    assert second.seen == first.seen | set(others.hashes)
    chex.assert_trees_all_equal(second.variables["params"], first.variables["params"])
    with pytest.raises(InputError, match="does not fit toy"):
        toy.train(tmp_path / "third", {"init": config.init, "options.width": 8})


def test_a_workdir_in_a_bucket(tmp_path, bucket, monkeypatch):
    """Orbax and TensorBoard have cloud clients of their own, so they get local folders here."""
    asked = set()

    def local(make):
        def redirected(folder, **options):
            asked.add(str(folder))
            return make(tmp_path / str(folder).removeprefix("gs://"), **options)

        return redirected

    monkeypatch.setattr(ocp, "CheckpointManager", local(ocp.CheckpointManager))
    monkeypatch.setattr(tensorboardX, "SummaryWriter", local(tensorboardX.SummaryWriter))
    trained = toy.train("gs://bucket/run")
    assert asked == {"gs://bucket/run/checkpoints", "gs://bucket/run/tensorboard"}
    assert read_model("gs://bucket/run").checksum() == trained.checksum()
    assert bucket.cat("gs://bucket/run/log.jsonl").count(b"\n") == 12 + 3
    with pytest.raises(InputError, match="seed was 0"):
        toy.train("gs://bucket/run", {"seed": 1})


def test_a_batch_that_does_not_divide_is_refused_with_sizes_that_would(tmp_path, monkeypatch):
    monkeypatch.setattr(jax, "device_count", lambda: 4)
    with pytest.raises(InputError, match=r"batch of 6 .* 4 devices; use --batch_size 4 or 8"):
        toy.train(tmp_path, {"batch_size": 6})
