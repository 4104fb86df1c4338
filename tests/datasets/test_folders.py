"""Layouts, labels, and the problems that preparation lists."""

import numpy as np
import pytest

from octaflow_jax import InputError, prepare
from octaflow_jax.datasets.central_gap import central_gap
from tests.datasets.pairs import pair, write_pairs
from tests.io.samples import angiogram, export, save

SCAN = angiogram()
MASK = SCAN > 150


def only_example(root, **fields):
    [example] = prepare(root, in_memory=True, **fields).all
    return example


def test_every_problem_is_listed_by_file_and_nothing_is_stored(tmp_path, octaflow):
    names = ["good", "no_odt", "no_scan", "sizes", "bytes", "zeros", "cut", "blank", "twice"]
    root = write_pairs(tmp_path / "pairs", [f"m1/{name}" for name in names] + ["m2/copy"])
    scan, odt = pair("m1/good")
    (root / "odt/m1/no_odt.png").unlink()
    (root / "octa/m1/no_scan.png").unlink()
    save(root / "odt/m1/sizes.png", odt[:-2])
    save(root / "odt/m1/bytes.png", scan)
    save(root / "odt/m1/zeros.png", 0 * odt)
    (root / "octa/m1/cut.png").write_bytes((root / "octa/m1/cut.png").read_bytes()[:200])
    save(root / "odt/m1/cut.png", scan)
    save(root / "octa/m1/blank.png", 0 * scan)
    save(root / "octa/m1/twice.tif", scan[::-1])
    save(root / "octa/m2/copy.png", scan * np.uint16(257))
    status, output = octaflow("prepare", "--data", root)
    assert status == 1 and "has 10 problems" in output
    for line in (
        "octa/m1/no_odt.png: is unpaired",
        "odt/m1/no_scan.png: is unpaired",
        "odt/m1/sizes.png: is 30×40 but its scan is 32×40",
        "odt/m1/bytes.png: has 8 bits",
        "odt/m1/zeros.png: is empty",
        "octa/m1/cut.png: is truncated",
        "odt/m1/cut.png: has 8 bits",
        "octa/m1/blank.png: is blank",
        "octa/m1/twice.tif: has the same stem",
        f"octa/m2/copy.png: is the same scan as {root}/octa/m1/good.png",
    ):
        assert line in output
    assert not (tmp_path / ".cache").exists()


@pytest.mark.parametrize(
    ("scan", "label", "name"),
    [
        ("image/1.png", "label/1.png", "1"),
        ("Images/A.TIF", "Masks/a.bmp", "A"),
        ("images/G_20_3.png", "labels/20_3.png", "G_20_3"),
        ("image/7_img.png", "label/7_mask.png", "7_img"),
        ("eye 1/image/x.1.png", "eye 1/label/x.1.png", "eye 1/x.1"),
    ],
)
def test_layouts_of_masks(tmp_path, scan, label, name):
    save(tmp_path / scan, SCAN)
    save(tmp_path / label, np.kron(MASK, np.ones((4, 4), bool)))
    save(tmp_path / "preview.png", SCAN)
    (tmp_path / scan).with_name("._1.png").touch()
    example = only_example(tmp_path, label="faz")
    assert example.keys() == {"name", "hash", "image", "valid", "faz"} and example["name"] == name
    np.testing.assert_array_equal(example["faz"], MASK)


def test_thick_and_thin_labels_make_up_the_vessels(tmp_path):
    line = np.zeros((192, 256), bool)
    line[41] = True
    for folder, image in {"image": SCAN, "thick": MASK, "thin": line, "valid": ~MASK}.items():
        save(tmp_path / folder / "1.png", image)
    example = only_example(tmp_path)
    assert example["thin"][10].all() and example["thin"].sum() == 64
    np.testing.assert_array_equal(example["vessels"], MASK | example["thin"])
    np.testing.assert_array_equal(example["valid"], ~MASK)


def test_the_user_states_which_value_is_artery(tmp_path):
    classes = SCAN // 64
    save(tmp_path / "image/1.png", SCAN)
    save(tmp_path / "label/1.png", classes)
    example = only_example(tmp_path, label="artery_vein", artery="2", vein="1")
    for name, expected in {
        "arteries": classes == 2,
        "veins": classes == 1,
        "valid": classes < 3,
    }.items():
        np.testing.assert_array_equal(example[name], expected)
    with pytest.raises(InputError, match="state which label value is which"):
        only_example(tmp_path, label="artery_vein")
    with pytest.raises(InputError, match=r"1\.png: lacks the value of --artery 255"):
        only_example(tmp_path, label="artery_vein", artery="255", vein="1")


def test_an_inverted_mask_is_a_problem(tmp_path):
    save(tmp_path / "image/1.png", SCAN)
    save(tmp_path / "label/1.png", SCAN < 240)
    with pytest.raises(InputError, match=r"label/1\.png: marks 9.% of the scan"):
        only_example(tmp_path)


def test_the_label_of_an_export_is_cut_like_its_scan(tmp_path):
    scan = angiogram(0, (160, 160))
    page = export(scan)
    save(tmp_path / "image/1.png", page)
    save(tmp_path / "label/1.png", page[..., 0] > 200)
    example = only_example(tmp_path)
    np.testing.assert_array_equal(example["image"], scan)
    np.testing.assert_array_equal(example["vessels"], scan > 200)


def test_a_named_set_reads_its_own_subfolder(tmp_path):
    write_pairs(tmp_path / "awake", ["a"])
    write_pairs(tmp_path / "anesthetized", ["b"])
    assert only_example(tmp_path, name="awake")["name"] == "a"


def test_a_folder_with_another_layout_is_explained(tmp_path, octaflow):
    save(tmp_path / "1.png", SCAN)
    status, output = octaflow("prepare", "--data", tmp_path)
    assert status == 1 and "octa/ and odt/, or in image/ and label/" in output


def test_the_central_gap_does_not_leak_through_a_broken_ring():
    rows, columns = np.mgrid[:120, :120]
    radius = np.hypot(rows - 55, columns - 62)
    mesh = (rows % 6 == 0) | (columns % 6 == 0)
    vessels = (mesh & (radius > 20)) | (np.abs(radius - 21) < 1)
    vessels[56:59, 62:] = False
    gap, disc = central_gap(vessels), radius < 20
    assert (gap ^ disc).sum() < 0.03 * disc.sum()
    assert not central_gap((rows % 4 == 0) | (columns % 4 == 0)).any()
