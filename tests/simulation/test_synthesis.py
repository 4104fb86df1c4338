"""`octaflow simulate`: its folders, as the data sets read them."""

import numpy as np
import pytest

from octaflow_jax import DataSet, io, simulate, simulate_odt, simulate_pair, simulate_retina
from octaflow_jax.datasets.loading import load

SMALL = "--height", 64, "--width", 96, "--count", 2


def read(kind, folder):
    return load(DataSet(kind, str(folder), validation=0, in_memory=True)).all


@pytest.fixture
def pairs(tmp_path):
    simulate(tmp_path / "pairs", count=2, shape=(64, 96))
    return tmp_path / "pairs"


def test_cortex_pairs_come_back_as_generated(octaflow, tmp_path):
    status, printed = octaflow(
        "simulate", "--out", tmp_path, *SMALL, "--seed", 3, "--state", "awake", "--contrast", 0.7
    )
    assert status == 0 and "Wrote 2 scans" in printed
    example = read("pairs", tmp_path)[1]
    pair = simulate_pair(3_000_001, (64, 96), "awake", contrast=0.7)
    assert np.array_equal(example["image"], pair.octa)
    assert np.array_equal(example["odt"], pair.odt)
    assert np.array_equal(example["vessels"], pair.vessels)
    np.testing.assert_allclose(example["speed"], pair.speed, atol=6e-4)


def test_retinal_scans_come_back_as_generated(octaflow, tmp_path):
    flags = "--kind", "retina", "--size", 128, "--count", 1
    assert octaflow("simulate", "--out", tmp_path, *flags)[0] == 0
    example, scan = read("masks", tmp_path)[0], simulate_retina(0, 128, 3, "superficial", True)
    assert np.array_equal(example["image"], scan.octa)
    for name in ("vessels", "large_vessels", "faz", "arteries", "veins"):
        assert np.array_equal(example[name], getattr(scan, name))


def test_simulated_odt_keeps_subfolders_and_survives_a_bad_pair(octaflow, pairs, tmp_path):
    pair = simulate_pair(9, (64, 96))
    io.write_png(pairs / "octa" / "mouse1" / "a.png", pair.octa)
    io.write_png(pairs / "odt" / "mouse1" / "a.png", pair.odt)
    (pairs / "odt" / "cortex_0.png").write_bytes(b"")
    status, printed = octaflow("simulate", "--data", pairs, "--out", tmp_path / "out")
    assert status == 1 and "cortex_0.png" in printed and "Wrote 2 scans" in printed
    written = read("pairs", tmp_path / "out")
    assert list(written.names) == ["cortex_1", "mouse1/a"]
    assert np.array_equal(written[1]["odt"], simulate_odt(pair.octa, pair.odt))


def test_only_the_same_settings_may_fill_a_folder_again(octaflow, tmp_path):
    command = "simulate", "--out", tmp_path, *SMALL
    assert octaflow(*command)[0] == octaflow(*command, "--count", 3)[0] == 0
    before = (tmp_path / "octa" / "cortex_0.png").read_bytes()
    status, printed = octaflow(*command, "--state", "awake")
    assert status == 1 and "use a new folder" in printed
    assert (tmp_path / "octa" / "cortex_0.png").read_bytes() == before

    io.write_json(tmp_path / "simulation.json", {"version": 2})
    assert "newer OctaFlow" in octaflow(*command)[1]


@pytest.mark.parametrize("inner", [".", "smooth"])
def test_real_odt_is_never_replaced_or_joined_by_simulated(octaflow, pairs, inner):
    status, printed = octaflow("simulate", "--data", pairs, "--out", pairs / inner)
    assert status == 1 and "lies in" in printed
    assert np.array_equal(read("pairs", pairs)[0]["odt"], simulate_pair(0, (64, 96)).odt)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--kind", "retina", "--state", "awake"), "--state does not apply to --kind retina"),
        (("--data", "pairs", "--count", 3), "--count does not apply to --data"),
        (("--vessel_size", 90), "vessel_size must be between"),
        (("--data", "no-such-folder"), "no-such-folder: no such folder"),
    ],
)
def test_wrong_flags_write_nothing(octaflow, tmp_path, flags, message):
    status, printed = octaflow("simulate", "--out", tmp_path / "out", *flags)
    assert status != 0 and message in printed
    assert not (tmp_path / "out").exists()
