import csv
import errno
import json
import pathlib

import numpy as np
import pytest
from PIL import Image

from octaflow_jax import io


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_failed_write_keeps_the_old_file_and_leaves_no_other(tmp_path, monkeypatch, fault):
    io.write_bytes(tmp_path / "a.png", b"old")

    def write_half(path, content):
        path.write_text("ne")
        raise fault

    monkeypatch.setattr(pathlib.Path, "write_bytes", write_half)
    with pytest.raises(type(fault), match=r"a\.png: cannot be written \(No space left\)|^$"):
        io.write_bytes(tmp_path / "a.png", b"new")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_an_impossible_folder_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match=r"file/out/a\.json: cannot be written"):
        io.write_json(tmp_path / "file" / "out" / "a.json", {})


def test_png_keeps_sixteen_bits_masks_and_text(tmp_path):
    values = np.random.default_rng(0).integers(0, 65536, (9, 7), np.uint16)
    io.write_png(tmp_path / "new" / "a.png", values, {"Description": "speed × 1000 ≥ 0"})
    io.write_png(tmp_path / "b.png", values > 9999)
    with Image.open(tmp_path / "new" / "a.png") as speed, Image.open(tmp_path / "b.png") as mask:
        np.testing.assert_array_equal(speed, values)
        assert speed.text == {"Description": "speed × 1000 ≥ 0"}
        np.testing.assert_array_equal(mask, (values > 9999) * 255)


def test_csv_text_cannot_be_a_formula_and_numbers_stay_numbers(tmp_path):
    cells = ["=1+1", " @x", "-2+3", "+cmd", "\tx", "a;=1", "-2.5", -1.5, np.int64(3), None, np.nan]
    io.write_csv(tmp_path / "t.csv", [{"=h": cell, "n": 0} for cell in cells])
    with (tmp_path / "t.csv").open(newline="") as file:
        found = [row[0] for row in csv.reader(file)]
    texts = ["'=h", "'=1+1", "' @x", "'-2+3", "'+cmd", "'\tx", "a;'=1"]
    assert found == [*texts, "-2.5", "-1.5", "3", "", ""]


def test_json_is_strict(tmp_path):
    io.write_json(tmp_path / "a.json", {"a": np.float32("nan"), "b": np.arange(2), "c": (np.inf,)})
    assert json.loads((tmp_path / "a.json").read_text()) == {"a": None, "b": [0, 1], "c": [None]}
