import errno
import json
import os
import pathlib
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import octaflow_jax
from octaflow_jax import InputError, io, turns
from octaflow_jax.analysis import job
from tests.analysis.studies import add_scan, eye, pixels, table
from tests.io.samples import angiogram, export, save


def test_one_bad_file_costs_one_row_and_the_exit_status(tmp_path, octaflow):
    for name in ("good", "cut", "empty", "shifted"):
        add_scan(tmp_path, f"{name}.png")
    add_scan(tmp_path, "unmasked.png", masks=[])
    scans, out = tmp_path / "scans", tmp_path / "out"
    (scans / "cut.png").write_bytes((scans / "cut.png").read_bytes()[:900])
    for name in ("empty.png", "Thumbs.db", "._good.png", "notes.txt"):
        (scans / name).write_bytes(b"")
    save(tmp_path / "masks/shifted_faz.png", np.zeros((98, 96), bool))
    status, output = octaflow("analyze", scans, "--out", out, "--masks", tmp_path / "masks")
    rows = table(out / "metrics.csv")
    causes = {"cut": "truncated", "empty": "empty file", "unmasked": "has no masks"}
    causes |= {"shifted": "is 98×96 but its image is 96×96"}
    assert rows.pop("good")["status"] == "ok" and rows.keys() == causes.keys()
    assert all(causes[name] in row["status"] in output for name, row in rows.items())
    assert status == 1 and "Measured 1 of 5 scans" in output


def test_scans_with_one_name_have_results_of_their_own(tmp_path, run):
    for seed, file in enumerate(["a/scan.png", "b/scan.png", "é 眼.PNG"]):
        add_scan(tmp_path, file, seed)
    _, rows = run(field_mm=3)
    for seed, name in enumerate(["a/scan", "b/scan", "é 眼"]):
        faz = eye(seed)[1]["faz"]
        assert np.array_equal(pixels(tmp_path / f"out/masks/{name}_faz.png"), 255 * faz)
        assert float(rows[name]["faz_area_mm2"]) == pytest.approx(9 * faz.mean())


def test_results_and_masks_among_the_scans_are_not_taken_for_scans(tmp_path, run):
    folder = add_scan(tmp_path, "a.png").parent
    for mask in (tmp_path / "masks").iterdir():
        mask.rename(folder / mask.name)
    for _ in range(2):
        assert list(run(masks=folder, out=folder / "results", report=True)[1]) == ["a"]


def test_one_scan_finds_its_masks_in_the_results_of_a_whole_study(tmp_path, run):
    add_scan(tmp_path, "a/scan.png", seed=0)
    path = add_scan(tmp_path, "b/scan.png", seed=1)
    expected = run()[1]["b/scan"]["vessel_area_density"]
    study = octaflow_jax.analyze(path, tmp_path / "one", masks=tmp_path / "out", report=False)
    assert table(study.table)["scan"]["vessel_area_density"] == expected


def test_a_table_of_the_users_own_is_not_overwritten(tmp_path, run):
    add_scan(tmp_path, "a.png")
    (tmp_path / "metrics.csv").write_text("mine")
    for options in ({"out": tmp_path}, {"manifest": run()[0].table}):
        with pytest.raises(InputError, match="would be overwritten"):
            run(**options)
    assert (tmp_path / "metrics.csv").read_text() == "mine"


def test_only_some_masks_or_masks_in_colour(tmp_path, run):
    add_scan(tmp_path, "a.png", masks=[])
    add_scan(tmp_path, "b.png", masks=["faz"])
    masks = eye()[1]
    save(
        tmp_path / "masks/a_arteries.png",
        masks["large_vessels"][..., None] * np.uint8([255, 0, 0, 255]),
    )
    _, rows = run(field_mm=3)
    assert float(rows["a"]["artery_vessel_diameter_um"]) == pytest.approx(5 * 3000 / 96, rel=0.05)
    assert "no faz mask: faz_area_mm2" in rows["a"]["missing"]
    assert rows["b"]["vessel_area_density"] == "" != rows["b"]["faz_area_mm2"]


def test_only_the_scan_in_an_export_is_measured(tmp_path, run):
    page = export(angiogram(shape=(160, 160)))
    vessels = np.ones(page.shape[:2], bool)
    vessels[:160, 70:190] = False
    save(tmp_path / "scans/a.png", page)
    save(tmp_path / "masks/a_vessels.png", vessels)
    _, rows = run(field_mm=3, report=True)
    assert (rows["a"]["region"], rows["a"]["vessel_area_density"]) == ("70,0,160,160", "0.25")
    assert pixels(tmp_path / "out/masks/a_vessels.png").shape == vessels.shape
    assert pixels(tmp_path / "out/report/a_region.jpg")[340:380, :400].max() > 200  # The caption.

    ignore = save(tmp_path / "ignore.png", np.indices(vessels.shape)[1] < 150)
    _, rows = run(reading=io.ReadOptions(ignore=str(ignore)))
    assert rows["a"]["vessel_area_density"] == "0.5"


def test_a_rerun_does_only_what_changed(tmp_path, run):
    paths = [add_scan(tmp_path, f"{name}.png") for name in "abcd"]
    first, rows = run(field_mm=3)
    again, same = run(field_mm=3)
    assert (first.reused, again.reused, same) == (0, 4, rows)

    before = paths[0].stat()
    save(paths[0], 255 - eye()[0])
    os.utime(paths[0], ns=(before.st_atime_ns, before.st_mtime_ns))
    save(tmp_path / "masks/b_faz.png", eye(3)[1]["faz"])
    (tmp_path / "out/masks/c_faz.png").unlink()
    study, changed = run(field_mm=3)
    assert study.reused == 1 and (tmp_path / "out/masks/c_faz.png").exists()
    assert changed["a"]["flags"] == "not_angiogram"
    assert changed["b"]["faz_area_mm2"] > rows["b"]["faz_area_mm2"]
    assert run(field_mm=4)[0].reused == run(field_mm=4, grid_um=20)[0].reused == 0


def test_pictures_are_drawn_when_asked_for_and_a_stale_report_goes(tmp_path, run):
    add_scan(tmp_path, "a.png")
    assert [run(report=wanted)[0].reused for wanted in (False, True, True)] == [0, 0, 1]
    (tmp_path / "out/report/a_faz.jpg").unlink()
    assert run(report=True)[0].reused == 0
    assert run(field_mm=3)[0].report is None and not (tmp_path / "out/report.html").exists()


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_stopped_run_resumes(tmp_path, run, monkeypatch, fault):
    for seed, name in enumerate("abc"):
        add_scan(tmp_path, f"{name}.png", seed)
    replace = pathlib.Path.replace

    def failing(partial, target):
        if target.name == "b_faz.png":
            raise fault
        return replace(partial, target)

    with monkeypatch.context() as patch, pytest.raises(type(fault)):
        patch.setattr(pathlib.Path, "replace", failing)
        run(field_mm=3)
    study, rows = run(field_mm=3)
    assert study.reused == 1 and rows == run(field_mm=3, out=tmp_path / "unbroken")[1]


def test_a_name_too_long_or_a_fault_in_one_scan_costs_its_row(tmp_path, run, monkeypatch):
    add_scan(tmp_path, "a.png")
    add_scan(tmp_path, f"{'b' * 245}.png", masks=["faz"])
    study, rows = run()
    assert rows["a"]["status"] == "ok" and "too long" in next(iter(study.failures.values()))
    monkeypatch.setattr(job, "measure", lambda *_, **__: 1 / 0)
    assert "a.png: could not be measured (ZeroDivisionError" in run(field_mm=3)[1]["a"]["status"]


def test_damaged_records_are_redone_and_newer_ones_refused(tmp_path, run):
    add_scan(tmp_path, "a.png")
    _, rows = run()
    next((tmp_path / "out/.resume").iterdir()).write_text('{"scan": ')
    assert run()[1] == rows
    (tmp_path / "out/study.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(InputError, match="newer OctaFlow"):
        run()


def test_processes_give_the_same_table_from_a_plain_script_and_without_jax(tmp_path, run):
    for seed in range(24):
        add_scan(tmp_path, f"{seed}.png", seed, masks=["vessels"])
    (tmp_path / "script.py").write_text(
        "import sys, octaflow_jax\n"
        "octaflow_jax.analyze('scans', 'pooled', masks='masks', report=False, workers=2)\n"
        "print('jax' in sys.modules)\n"
    )
    environment = os.environ | {"PYTHONPATH": str(pathlib.Path(octaflow_jax.__file__).parents[1])}
    output = subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, env=environment)
    assert output.split() == [b"False"] and table(tmp_path / "pooled/metrics.csv") == run()[1]


def test_mosaics_take_turns(tmp_path, monkeypatch):
    path = tmp_path / "a.png"
    Image.fromarray(eye()[0]).save(path)
    reader = turns.ScanReader(None)
    with reader.read(path):
        assert not reader._lock.locked()
    monkeypatch.setattr(turns, "MOSAIC_PIXELS", 1000)
    with reader.read(path):
        assert reader._lock.locked()
    assert not reader._lock.locked()
