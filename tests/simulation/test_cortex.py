"""Synthetic pairs: their statistics against those of real pairs, and their settings."""

import numpy as np
import pytest
from scipy import ndimage, stats

from octaflow_jax import InputError, simulate_pair

SMALL = (160, 240)

# The range over three real pairs, at percentiles 10, 25, 50, 75, 90 and 99.
PERCENTILES = [10, 25, 50, 75, 90, 99]
REAL_OCTA = np.array([[17, 33, 71, 119, 157, 199], [39, 62, 87, 137, 175, 211]])
REAL_SPEED = np.array([[4.1, 4.6, 5.4, 15, 32, 57], [4.4, 5.1, 7.2, 20, 41, 62]])


@pytest.fixture(scope="module")
def pairs():
    states = ["anesthetized"] * 4 + ["awake"] * 4
    return [simulate_pair(seed, state=state) for seed, state in enumerate(states)]


def test_percentiles_are_within_a_seventh_of_the_real_range(pairs):
    octa = np.percentile([pair.octa for pair in pairs], PERCENTILES)
    speed = np.percentile([pair.odt for pair in pairs], PERCENTILES) / 1000
    for found, (low, high) in ((octa, REAL_OCTA), (speed, REAL_SPEED)):
        assert (found > low * 6 / 7).all() and (found < high * 8 / 7).all(), found


def test_octa_and_odt_correlate_as_real_ones_do(pairs):
    ranks = [stats.spearmanr(p.octa.ravel()[::23], p.odt.ravel()[::23])[0] for p in pairs]
    assert 0.69 < np.mean(ranks) < 0.82


def test_odt_is_the_speed_cut_down_by_bands_above_a_floor(pairs):
    for pair in pairs:
        odt = ndimage.uniform_filter(pair.odt / 1000, 3)
        core = ndimage.binary_erosion(pair.speed > 25, iterations=2)
        dropouts, peaks = np.percentile(odt[core] / pair.speed[core], [5, 90])
        assert dropouts < 0.3 and 0.85 < peaks < 1.1
        assert np.percentile(pair.odt[~pair.vessels], 25) / 1000 == pytest.approx(4.4, abs=0.4)
        assert np.array_equal(pair.vessels, pair.speed > 0) and pair.speed.max() < 65.535


def test_brightness_saturates_so_that_wide_vessels_look_flat(pairs):
    for pair in pairs[::4]:
        peak = ndimage.maximum_filter(pair.speed, 13)
        share = np.where(peak > 55, pair.speed / np.maximum(peak, 1), 0)
        half_speed, full_speed = pair.octa[abs(share - 0.5) < 0.05], pair.octa[share > 0.95]
        assert 0.7 < half_speed.mean() / full_speed.mean() < 1


def test_awake_scans_have_stripes_a_brighter_background_and_faster_flow(pairs):
    def traits(pair):
        rows = pair.octa.mean(1)
        stripes = (rows - ndimage.median_filter(rows, 9) > 6).sum()
        thin = pair.vessels & ~ndimage.binary_opening(pair.vessels, iterations=3)
        return stripes, pair.octa[~pair.vessels].mean(), pair.speed[thin].mean()

    asleep, awake = (np.mean([traits(p) for p in group], 0) for group in (pairs[:4], pairs[4:]))
    assert awake[0] > max(10, 3 * asleep[0])
    assert (awake[1:] > 1.05 * asleep[1:]).all()


def test_a_seed_gives_one_pair():
    first, again, other = (simulate_pair(seed, SMALL) for seed in (5, 5, 6))
    assert np.array_equal(first.octa, again.octa) and np.array_equal(first.odt, again.odt)
    assert (first.vessels != other.vessels).mean() > 0.2


def test_each_setting_changes_what_it_names():
    plain = simulate_pair(1, SMALL)
    flat = simulate_pair(1, SMALL, contrast=0.5)
    assert flat.octa.std() / plain.octa.std() == pytest.approx(0.5, abs=0.02)
    assert np.array_equal(flat.odt, plain.odt)

    slow = simulate_pair(1, SMALL, speed_scale=0.5)
    gentle = plain.vessels & (plain.speed < 20)
    assert np.median(slow.speed[gentle] / plain.speed[gentle]) == pytest.approx(0.5, abs=0.02)
    assert np.abs(slow.octa.astype(int) - plain.octa).mean() < 0.5

    def depth(size):
        masks = [simulate_pair(seed, (256, 256), vessel_size=size).vessels for seed in range(3)]
        return np.mean([ndimage.distance_transform_edt(mask)[mask].mean() for mask in masks])

    assert depth(2) > 1.4 * depth(0.7)


def test_any_shape_and_setting_gives_a_sound_pair():
    rng = np.random.default_rng(0)
    margins = 0
    for seed in range(30):
        shape = tuple(rng.integers(32, 120, 2))
        size = np.exp(rng.uniform(np.log(0.4), np.log(4)))
        with np.errstate(all="raise", under="ignore"):
            pair = simulate_pair(seed, shape, "mixed", vessel_size=size, variety=4)
        assert pair.octa.shape == pair.odt.shape == pair.speed.shape == shape
        assert (pair.octa.dtype, pair.odt.dtype, pair.speed.dtype) == ("uint8", "uint16", "float32")
        assert np.isfinite(pair.speed).all() and pair.odt.min() > 0
        blank = ndimage.binary_erosion((pair.octa == 0) & (pair.odt == 4450), iterations=2)
        margins += blank.any()
        assert not pair.vessels[blank].any()
    assert 2 <= margins <= 15


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"state": "asleep"}, "state must be one of"),
        ({"shape": (10, 500)}, "at least 32×32"),
        ({"vessel_size": 0}, "vessel_size must be between"),
        ({"contrast": float("nan")}, "contrast must be between"),
    ],
)
def test_wrong_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        simulate_pair(0, **settings)
