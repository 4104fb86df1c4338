"""Simulated ODT: known answers on straight vessels, and its error on synthetic pairs."""

import numpy as np
import pytest

from octaflow_jax import InputError, simulate_odt, simulate_pair

FLOOR = 4500


def straight_vessels(speeds, banded=True):
    """Level vessels 13 pixels wide, centred on rows 30, 90, …"""
    offset = (np.arange(60 * len(speeds)) % 60 - 30)[:, None] / 6.5
    profile = np.where(np.abs(offset) < 1, 1 - 0.7 * offset**2, 0) * np.ones(400)
    bands = np.abs(np.cos(np.arange(400) / 12)) if banded else 1
    odt = np.maximum(np.repeat(speeds, 60)[:, None] * 1000 * profile * bands, FLOOR)
    return np.where(profile > 0, 180, 30).astype(np.uint8), odt.astype(np.uint16)


@pytest.mark.parametrize("banded", [True, False])
def test_vessels_of_one_width_keep_their_own_speeds(banded):
    result = simulate_odt(*straight_vessels([50, 30], banded)) / 1000
    np.testing.assert_allclose(result[30], 50, rtol=0.05)
    np.testing.assert_allclose(result[90], 30, rtol=0.1)
    assert (np.diff(result[30:38, 200]) <= 0).all() and result[35, 200] < 0.8 * result[30, 200]
    assert (result[50:70] == FLOOR / 1000).all()


def test_a_break_is_bridged():
    octa, odt = straight_vessels([40])
    odt[:, 120:280] = FLOOR
    np.testing.assert_allclose(simulate_odt(octa, odt)[30] / 1000, 40, rtol=0.08)


def test_invalid_pixels_are_neither_read_nor_changed():
    octa, odt = straight_vessels([30])
    valid = np.ones(odt.shape, bool)
    valid[:, 150:200] = False
    octa[~valid], odt[~valid] = 255, 65000
    result = simulate_odt(octa, odt, valid)
    assert (result[~valid] == 65000).all()
    np.testing.assert_allclose(result[30, valid[30]] / 1000, 30, rtol=0.08)


def test_a_scan_without_vessels_keeps_its_odt():
    odt = np.random.default_rng(0).integers(4000, 5000, (40, 50)).astype(np.uint16)
    assert np.array_equal(simulate_odt(np.full(odt.shape, 60), odt), odt)


def test_unequal_sizes_are_refused():
    with pytest.raises(InputError, match=r"\(40, 50\) and \(40, 52\)"):
        simulate_odt(np.zeros((40, 50)), np.zeros((40, 52), np.uint16))


@pytest.mark.parametrize("state", ["anesthetized", "awake"])
def test_the_error_against_the_true_speed_is_halved(state):
    errors, backgrounds = [], []
    for seed in range(4):
        pair = simulate_pair(seed, state=state)
        images = np.stack([pair.odt, simulate_odt(pair.octa, pair.odt)]) / 1000
        errors.append(np.abs(images[:, pair.vessels] / pair.speed[pair.vessels] - 1).mean(1))
        backgrounds.append(np.median(images[:, ~pair.vessels], axis=1))
    raw, simulated = np.mean(errors, 0)
    assert simulated <= raw / 2
    np.testing.assert_allclose(*np.transpose(backgrounds), rtol=0.1)
