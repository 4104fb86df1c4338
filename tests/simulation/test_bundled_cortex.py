"""The bundled flow model, on generated scans that it has not seen."""

import numpy as np
import pytest
from scipy import ndimage

from octaflow_jax import io, load_model, simulate_pair
from octaflow_jax.tasks.flow_scores import flow_scores

SHAPE = (384, 768)


@pytest.fixture(scope="module")
def model():
    return load_model("cortex")


@pytest.fixture(scope="module")
def cases(model):
    states = ["anesthetized", "awake"] * 2
    pairs = [simulate_pair(seed, SHAPE, state) for seed, state in enumerate(states)]
    assert not model.saved.seen & {io.content_hash(pair.octa) for pair in pairs}
    return [(pair, model.predict(pair.octa)) for pair in pairs]


def test_it_beats_a_brightness_lookup_fitted_on_these_very_scans(cases):
    odt = np.stack([pair.odt / 1000 for pair, _ in cases])
    level = np.stack([ndimage.gaussian_filter(pair.octa, 1.5) // 4 for pair, _ in cases])
    lookup = np.bincount(level.ravel(), odt.ravel()) / np.bincount(level.ravel()).clip(1)
    ours = flow_scores(np.vstack([result.speed for _, result in cases]), np.vstack(odt))
    floor = flow_scores(np.vstack(lookup[level]), np.vstack(odt))
    assert ours["abs_rel"] < 0.9 * floor["abs_rel"] and ours["rmse"] < floor["rmse"]


def test_vessels_are_unbroken_where_odt_drops_out(cases):
    for pair, result in cases:
        core = ndimage.binary_erosion(pair.speed > 35, iterations=2)
        read, predicted = (x[core] / pair.speed[core] for x in (pair.odt / 1000, result.speed))
        gaps, bands = read < 0.25, read > 0.8
        assert gaps.sum() > 500
        assert np.median(predicted[gaps]) > 0.7 * np.median(predicted[bands])


def test_motion_stripes_are_neither_flow_nor_vessels(model, cases):
    """Stripes as bright as vessels that ODT reads 5 or more above its floor add less than 1."""
    pair, clean = cases[0]
    striped, rows = pair.octa.astype(float), [40, 100, 101, 200, 201, 202, 300]
    striped[rows] += 0.45 * (190 - striped[rows]).clip(0)
    result = model.predict(striped.astype(np.uint8))
    between = ~ndimage.binary_dilation(pair.vessels, iterations=2)[rows]
    as_bright = pair.vessels & (abs(pair.octa - striped[rows][between].mean()) < 10)
    assert pair.odt[as_bright].mean() > 9500
    assert (result.speed - clean.speed)[rows][between].mean() < 1
    assert (result.vessels[rows][between] > 0.5).mean() < 0.05


def test_the_vessel_probability_outlines_the_vessels(cases):
    for pair, result in cases:
        found = result.vessels > 0.5
        assert 2 * (found & pair.vessels).sum() / (found.sum() + pair.vessels.sum()) > 0.8
        assert found[ndimage.binary_opening(pair.vessels, iterations=3)].mean() > 0.9


def test_a_blank_margin_shows_no_vessels_and_only_the_floor(model, cases):
    pair, whole = cases[1]
    result = model.predict(np.where(np.arange(SHAPE[1]) < 500, pair.octa, np.uint8(0)))
    assert np.percentile(result.speed[:, 505:], 99.9) < 5.5 and result.vessels[:, 505:].max() < 0.1
    assert np.abs(result.speed / whole.speed - 1)[:, :450].mean() < 0.02


def test_a_part_of_a_scan_is_predicted_as_within_the_whole(model, cases):
    """What keeps tiles seamless: beyond 64 pixels, context hardly matters."""
    (pair, whole), (other, _) = cases[:2]
    result = model.predict(np.hstack([pair.octa[:, 240:], other.octa[:, :240]]))
    assert np.abs(result.speed[:, 64:464] / whole.speed[:, 304:704] - 1).mean() < 0.02


@pytest.mark.parametrize(("gain", "gamma"), [(0.8, 1), (1.15, 1), (1, 0.8), (1, 1.25)])
def test_another_devices_grey_scale_changes_little(model, cases, gain, gamma):
    pair, plain = cases[0]
    varied = (gain * 255 * (pair.octa / 255) ** gamma).clip(0, 255).astype(np.uint8)
    assert np.abs(model.predict(varied).speed / plain.speed - 1).mean() < 0.1
