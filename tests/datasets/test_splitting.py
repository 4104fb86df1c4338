import csv
import random
import shutil

import numpy as np
import pytest

from octaflow_jax import DataSet, InputError, prepare
from octaflow_jax.datasets.folders import Entry
from octaflow_jax.datasets.splitting import assign
from tests.datasets.pairs import pair, write_pairs
from tests.io.samples import save

SPLITS = ("train", "validation", "test")


def names(root, **fields):
    splits = prepare(root, in_memory=True, **fields)
    return tuple(getattr(splits, split).names for split in SPLITS)


def split_of(scans, **fields):
    assignment = assign(DataSet(**fields), [Entry(name) for name in scans], scans)
    assert not assignment.problems
    return dict(zip(scans, assignment.splits, strict=True))


@pytest.mark.parametrize("seed", range(10))
def test_folds_test_each_scan_once_and_keep_animals_together(seed):
    rng = random.Random(seed)
    animals = range(rng.randint(5, 20))
    scans = [
        f"lab/m{m}/day{rng.randint(1, 2)}/{n}" for m in animals for n in range(rng.randint(1, 6))
    ]
    tests = []
    for fold in range(5):
        splits = split_of(scans, fold=fold)
        assert splits == split_of(rng.sample(scans, len(scans)), fold=fold)
        assert set(splits.values()) == set(SPLITS)
        assert len({(scan.split("/")[1], split) for scan, split in splits.items()}) == len(animals)
        tests.append([scan for scan in scans if splits[scan] == "test"])
    assert sorted(scan for test in tests for scan in test) == sorted(scans)
    assert np.ptp([len(test) for test in tests]) <= 6


def test_folds_without_animals_need_the_flag_and_fine_tuning_needs_none(tmp_path):
    write_pairs(tmp_path, "abcdefghij")
    with pytest.raises(InputError, match=r"animal.*unknown.*--groups.*--ungrouped"):
        names(tmp_path, fold=0)
    assert [*map(len, names(tmp_path, fold=0, ungrouped=True))] == [7, 1, 2]
    assert [*map(len, names(tmp_path, validation=0))] == [10, 0, 0]


def test_too_few_animals(tmp_path):
    write_pairs(tmp_path, [f"m{m}/{n}" for m in range(3) for n in range(2)])
    with pytest.raises(InputError, match="3 animals cannot fill 5 folds"):
        names(tmp_path, fold=0)


def test_copies_of_a_scan_stay_in_one_split(tmp_path):
    write_pairs(tmp_path, "abcdef")
    shutil.copy(tmp_path / "octa/a.png", tmp_path / "octa/f.png")
    for fold in range(5):
        for split in names(tmp_path, fold=fold, ungrouped=True):
            assert ("a" in split) == ("f" in split)


def test_animals_from_a_table(tmp_path, octaflow):
    root = write_pairs(tmp_path / "pairs", [f"s{n}" for n in range(10)])
    rows = [f"OCTA\\S{n}.PNG;{'mM'[n % 2]}{n // 2}" for n in range(10)]
    (root / "mice.csv").write_text("\r\n".join(["\ufeffMice;", "File;Mouse", *rows]))
    flags = ["--data", root, "--groups", "mice.csv", "--fold", 2, "--table", tmp_path / "t.csv"]
    status, output = octaflow("prepare", *flags)
    assert status == 0 and "10 scans of 5 animals" in output
    assert "train 6, validation 2, test 2" in output
    table = list(csv.DictReader((tmp_path / "t.csv").read_text().splitlines()))
    assert len({(row["animal"], row["fold"], row["split"]) for row in table}) == 5
    write_pairs(root, ["new"])
    assert "new.png: mice.csv lacks it" in octaflow("prepare", *flags)[1]


def test_split_files_pair_any_layout(tmp_path):
    for name in "abcd":
        scan, odt = pair(name)
        save(tmp_path / "angio" / f"{name}.png", scan)
        save(tmp_path / "doppler" / f"flow {name}.tif", odt)
    lines = [f"angio/{name}.png doppler/flow {name}.tif" for name in "abcd"]
    (tmp_path / "train_1.txt").write_text("\n".join(lines[:3]))
    (tmp_path / "test_1.txt").write_text("\ufeffTest set\r\n\r\n/" + lines[3].upper())
    lists = {"train_list": "train_{fold}.txt", "test_list": "test_{fold}.txt", "fold": 1}
    splits = prepare(tmp_path, in_memory=True, **lists)
    assert (len(splits.train), len(splits.validation), splits.test.names) == (2, 1, ["angio/d"])
    np.testing.assert_array_equal(splits.test[0]["odt"], pair("d")[1])

    (tmp_path / "test_1.txt").write_text(f"{lines[0]}\nangio/z.png doppler/z.tif")
    with pytest.raises(
        InputError, match=r"(?s)line 1: .*a\.png is in two splits.*line 2: .*z\.png"
    ):
        prepare(tmp_path, **lists)


def test_a_test_list_alone_leaves_the_rest_for_training(tmp_path):
    write_pairs(tmp_path, "abc")
    (tmp_path / "test.txt").write_text("b.png")
    assert names(tmp_path, test_list="test.txt", validation=0) == (["a", "c"], [], ["b"])
    with pytest.raises(InputError, match="test split is fixed"):
        names(tmp_path, test_list="test.txt", fold=1)


def test_split_folders(tmp_path):
    write_pairs(tmp_path / "train", "ab")
    write_pairs(tmp_path / "val", "c")
    train, validation, test = names(tmp_path)
    assert sorted(train + validation) == ["train/a", "train/b"] and validation and test == ["val/c"]
    write_pairs(tmp_path / "test", "d")
    assert names(tmp_path) == (["train/a", "train/b"], ["val/c"], ["test/d"])
    write_pairs(tmp_path / "test", "a")
    with pytest.raises(InputError, match=r"train/octa/a\.png: is the same scan as .*test/octa/a"):
        names(tmp_path)
