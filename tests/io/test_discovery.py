import json
import random
import sys

import pytest

from octaflow_jax import InputError, io
from tests.io.samples import angiogram, write_dicom


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return [root / name for name in names]


def names(*arguments):
    return [file.name for file in io.find_scans(*arguments)]


def test_clutter_is_passed_over(tmp_path):
    touch(tmp_path, "10.png", "2.TIF", "deep/é 1.v2.Bmp", "Thumbs.db", ".DS_Store", "._2.png")
    touch(tmp_path, "notes.txt", "README", "list.csv", "__MACOSX/x.png", ".hidden/x.png")
    write_dicom(tmp_path / "1.2.840.7", angiogram())
    write_dicom(tmp_path / "DICOMDIR", angiogram())
    (tmp_path / "deep" / "loop").symlink_to(tmp_path)
    assert names(tmp_path) == ["1.2.840.7", "2", "10", "deep/é 1.v2"]


def test_the_labels_of_a_data_set_are_not_scans(tmp_path):
    touch(tmp_path, "a/octa/1.png", "a/odt/1.png", "a/valid/1.png", "b/faz/1.png")
    assert names(tmp_path) == ["a/octa/1", "b/faz/1"]


def test_a_folder_of_labels_that_is_named_is_searched(tmp_path):
    touch(tmp_path, "octa/1.png", "odt/1.png")
    assert names(tmp_path / "odt") == ["1"]


@pytest.mark.parametrize("out", ["results", "a", "."])
def test_outputs_among_the_inputs_are_not_scans_on_a_rerun(tmp_path, out):
    touch(tmp_path, "1.png", "a/2.png")
    for _ in range(2):
        found = names(tmp_path, tmp_path / out)
        assert found == ["1", "a/2"]
        io.mark_output(tmp_path / out, "*_speed.png")
        io.mark_output(tmp_path / out, "masks/*")
        touch(tmp_path / out, *(f"{name}_speed.png" for name in found), "masks/a/2_faz.png")


def test_a_shell_glob_takes_neither_documents_nor_earlier_outputs(tmp_path):
    out = tmp_path / "study [1]"
    io.mark_output(out, "*_speed.png", "masks/*")
    touch(out, "1.png", "2.scan", "1_speed.png", "masks/1_faz.png", "notes.txt", "Thumbs.db")
    assert names(sorted(out.glob("[!.]*")), out) == ["1", "2.scan"]
    assert names(out / "notes.txt", out) == ["notes.txt"]


def test_a_folder_with_scans_cannot_become_all_output(tmp_path):
    touch(tmp_path, "1.png")
    with pytest.raises(InputError, match="already holds images"):
        io.mark_output(tmp_path)
    for _ in range(2):
        io.mark_output(tmp_path / "out")
        touch(tmp_path, "out/any.png")
    assert names(tmp_path) == ["1"]


def test_a_newer_marker_is_refused(tmp_path):
    (tmp_path / ".octaflow-output").write_text(json.dumps({"version": 99}))
    with pytest.raises(InputError, match="newer"):
        io.find_scans(tmp_path)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["a/scan.png", "b/scan.png", "b/other.png"], ["a/scan", "b/scan", "other"]),
        (["scan.png", "scan.tif"], ["scan_png", "scan_tif"]),
        (["a/x/scan.png", "b/x/scan.png"], ["a/x/scan", "b/x/scan"]),
        (["scan.png", "scan.png"], ["scan"]),
    ],
)
def test_clashing_names_are_told_apart(tmp_path, files, expected):
    assert names(touch(tmp_path, *files)) == expected


@pytest.mark.parametrize("seed", range(20))
def test_any_files_get_distinct_outputs_below_the_output_folder(tmp_path, seed):
    rng = random.Random(seed)
    choices = (
        ("", "a/", "A/", "b/a/"),
        ("s", "S", "s_png", "s_1", "s_large"),
        (".png", ".PNG", ".tif"),
    )
    touch(tmp_path, *{"".join(map(rng.choice, choices)) for _ in range(25)})
    files = io.list_images(tmp_path)
    found = names([*rng.sample(files, len(files) // 2), tmp_path / "b" / ".."])
    outputs = {f"{name}_{mask}".lower() for name in found for mask in ("vessels", "large_vessels")}
    assert len(outputs) == 2 * len(files)
    assert not any(name.startswith("/") or ".." in name for name in found)


def test_missing_and_empty_inputs_are_named(tmp_path):
    with pytest.raises(InputError, match="absent: no such"):
        io.find_scans(tmp_path / "absent")
    with pytest.raises(InputError, match="holds no scans"):
        io.find_scans(tmp_path)


@pytest.mark.parametrize(("path", "cause"), [("gs://b/x", "pip install"), ("ftp://b/x", "neither")])
def test_a_remote_path_that_cannot_work_is_explained(path, cause, monkeypatch):
    monkeypatch.setitem(sys.modules, "gcsfs", None)
    with pytest.raises(InputError, match=cause):
        io.as_path(path)
