"""One untidy folder, through `predict`, `analyze` and `prepare`."""

import csv
import errno
import pathlib

import jax
import numpy as np
import pytest
import tifffile

from octaflow_jax import io, models
from octaflow_jax.inference.folder import SavedModel, save_model
from tests.io.samples import angiogram, export, save, write_dicom

SCAN = angiogram(0, (128, 128))
SAME = ["a/scan", "b/scan", "deep_png", "deep_tif", "inverse", "unit", "眼 é", "IM01"]
REFUSED = {
    "colour.png": "false-colour",
    "cut.png": "truncated",
    "empty.png": "empty file",
    "nan.npy": "NaN",
    "stack.tif": "stack",
    "structure.dcm": "structural",
    "twelve.png": "--bit_depth",
}


@pytest.fixture
def scans(tmp_path):
    root = tmp_path / "image"
    clean = save(root / "a/scan.png", SCAN)
    save(root / "b/scan.png", np.dstack([SCAN] * 3))
    save(root / "deep.png", SCAN * np.uint16(257))
    save(root / "deep.tif", SCAN * np.uint16(257), compression="tiff_lzw")
    tifffile.imwrite(root / "inverse.TIF", 255 - SCAN, photometric="miniswhite")
    np.save(root / "unit.npy", SCAN / 255)
    save(root / "眼 é.jpg", SCAN, format="BMP")
    write_dicom(root / "IM01", SCAN)
    save(root / "export.png", export(SCAN))
    save(root / "blank.png", np.full_like(SCAN, 200))
    for name in ("Thumbs.db", ".DS_Store", "._deep.png", "notes.txt"):
        (root / name).write_text("clutter")

    save(root / "colour.png", np.dstack([SCAN, 255 - SCAN, SCAN]))
    (root / "cut.png").write_bytes(clean.read_bytes()[:999])
    (root / "empty.png").touch()
    np.save(root / "nan.npy", np.where(SCAN > 9, 0.5, np.nan))
    tifffile.imwrite(root / "stack.tif", np.stack([SCAN] * 5))
    write_dicom(root / "structure.dcm", SCAN, code="128260")
    save(root / "twelve.png", SCAN * np.uint16(16))
    return root


@pytest.fixture(scope="module")
def commands(tmp_path_factory):
    """Each command's words, with a small model of random weights, and where its main map goes."""

    def model(*heads):
        options = {"heads": heads, "widths": (4, 32), "depths": (1, 1), "branches": 1}
        shapes = jax.eval_shape(
            models.build("compact", **options).init, jax.random.key(0), SCAN[None] / 1
        )
        rng = np.random.default_rng(0)
        weights = jax.tree.map(lambda x: rng.normal(0, 0.2, x.shape).astype(x.dtype), shapes)
        folder = tmp_path_factory.mktemp("model")
        save_model(
            folder,
            SavedModel("compact", options, weights, "flow" if "speed" in heads else "retina"),
        )
        return folder

    masks = model("vessels", "large_vessels", "faz")
    return {
        "predict": (["predict", "--model", model("speed")], "{}_speed.png"),
        "analyze": (["analyze", "--field_mm", 1.5, "--model", masks], "masks/{}_vessels.png"),
    }


def assert_refusals(output):
    for name, cause in REFUSED.items():
        assert any(name in line and cause in line for line in output.splitlines()), name
    assert "Traceback" not in output and "._deep" not in output and "notes" not in output


@pytest.mark.parametrize("command", ["predict", "analyze"])
def test_good_files_agree_bad_ones_are_named_and_a_rerun_is_the_same(
    scans, commands, command, octaflow
):
    (words, pattern), out = commands[command], scans / "results"
    read = io.read_odt if command == "predict" else io.read_mask
    files = []
    for _ in range(2):
        status, output = octaflow(*words, scans, "--out", out)
        assert status == 1 and "10 of 17 scans" in output
        assert_refusals(output)
        files.append(sorted(out.rglob("*")))
    assert files[0] == files[1]

    expected = read(out / pattern.format("a/scan"))
    assert expected.min() < expected.max()
    for name in SAME:
        np.testing.assert_array_equal(read(out / pattern.format(name)), expected, name)
    np.testing.assert_array_equal(
        read(out / pattern.format("export")), np.pad(expected, ((0, 70), (70, 80)))
    )
    assert not read(out / pattern.format("blank")).any()
    if command == "analyze":
        rows = list(csv.DictReader((out / "metrics.csv").read_text("utf-8").splitlines()))
        assert sum(row["status"] == "ok" for row in rows) == 10
        assert "nan" not in {
            cell.lower() for row in rows if row["status"] == "ok" for cell in row.values()
        }


@pytest.mark.parametrize("command", ["predict", "analyze"])
@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_full_disk_or_ctrl_c_leaves_no_half_written_file(
    scans, commands, command, fault, octaflow, monkeypatch
):
    def write(path, content, whole=pathlib.Path.write_bytes):
        whole(path, content[:50] if content.startswith(b"\x89PNG") else content)
        if content.startswith(b"\x89PNG"):
            raise fault

    monkeypatch.setattr(pathlib.Path, "write_bytes", write)
    out = scans.parent / "out"
    status, output = octaflow(*commands[command][0], scans / "a", "--out", out)
    assert status and output.count("\n") == 1
    assert ("No space left" if isinstance(fault, OSError) else "interrupted") in output
    assert not [*out.rglob("*.png"), *out.rglob("*.partial")]


def test_prepare_names_the_same_files_and_then_reads_the_rest_alike(scans, octaflow):
    (scans / "deep.tif").unlink()
    for file in io.find_scans(scans):
        mask = np.pad(SCAN > 99, ((0, 70), (70, 80)) if file.name == "export" else 0)
        save(scans.parent / "label" / f"{file.name}.png", mask)
    words = [
        "prepare",
        "--data",
        scans.parent,
        "--validation",
        0,
        "--prepared",
        scans.parent / ".data",
    ]
    status, output = octaflow(*words)
    assert status == 1 and "8 problems" in output and "blank.png: is blank" in output
    assert_refusals(output)
    for name in (*REFUSED, "blank.png"):
        (scans / name).unlink()
        (scans.parent / "label" / name).with_suffix(".png").unlink()
    status, output = octaflow(*words)
    assert status == 0 and "8 scans" in output and output.count("is a duplicate of a/scan") == 7
