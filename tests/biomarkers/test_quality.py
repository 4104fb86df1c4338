import numpy as np
import pytest
from scipy import ndimage

from octaflow_jax.biomarkers import quality
from octaflow_jax.biomarkers.faz import find_zone
from octaflow_jax.simulation.retina import simulate_retina
from tests.biomarkers import shapes


@pytest.fixture(scope="module")
def scan():
    return simulate_retina(0, field_mm=3, layer="superficial", fovea=True).octa.astype(np.float32)


def flags(pixels, valid=None):
    valid = np.ones(pixels.shape, bool) if valid is None else valid
    return quality.image_flags(np.clip(pixels, 0, 255).astype(np.float32), valid)


def test_a_good_scan_has_no_flag_at_any_size(scan):
    assert flags(scan) == flags(ndimage.zoom(scan, 2, order=1)) == flags(scan[:100]) == []


def test_a_wide_field_is_judged_at_the_size_of_its_capillaries(scan):
    mosaic = np.tile(scan[:100, :100], (24, 24))
    assert "not_angiogram" not in quality.image_flags(mosaic, mosaic > -1, pixel_mm=0.01)


def test_stripes_in_either_direction_but_not_a_vessel_or_ignored_rows(scan):
    striped, crossed = scan.copy(), scan.copy()
    striped[[40, 41, 130, 222]] += 90
    crossed[100:103, :110] = 255
    assert flags(striped) == flags(striped.T) == ["motion_stripes"]
    assert flags(crossed) == flags(striped, valid=(striped == scan)) == []


def test_weak_signal(scan):
    shadow = np.where(np.arange(len(scan)) < 120, 0.25, 1)
    noise = np.random.default_rng(0).normal(0, 45, scan.shape)
    assert (
        flags(scan * shadow) == flags(0.3 * scan) == flags(scan / 2 + 50 + noise) == ["weak_signal"]
    )


def test_images_that_are_no_angiograms(scan):
    fundus = 200 - ndimage.gaussian_filter(scan, 2) / 4
    noise = np.random.default_rng(0).uniform(0, 255, scan.shape)
    for image in (
        fundus,
        255 - scan,
        noise,
        0 * scan,
        0 * scan + 255,
        np.indices(scan.shape)[0] / 2,
    ):
        assert flags(image) == ["not_angiogram"]


def test_faz_flags():
    disc = shapes.ellipse(100, 12, 12)
    cases = [
        (disc, []),
        (disc & ~disc, ["no_faz"]),
        (np.roll(disc, 20, axis=1), ["faz_off_centre"]),
        (shapes.ring(100, 12, 4), ["faz_in_pieces"]),
        (disc | np.roll(shapes.ellipse(100, 5, 5), 30, axis=0), ["faz_in_pieces"]),
    ]
    for mask, expected in cases:
        assert quality.faz_flags(mask, find_zone(mask, (0.01, 0.03))) == expected
