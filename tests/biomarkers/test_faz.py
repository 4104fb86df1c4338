import numpy as np
import pytest
import skimage.measure
from scipy import special

from octaflow_jax import measure
from octaflow_jax.biomarkers import columns
from tests.biomarkers import shapes


def expected_of_ellipse(a, b):
    area, perimeter = np.pi * a * b, 4 * a * special.ellipe(1 - (b / a) ** 2)
    return {
        "faz_area_mm2": area,
        "faz_perimeter_mm": perimeter,
        "faz_circularity": 4 * np.pi * area / perimeter**2,
        "faz_acircularity": perimeter / np.sqrt(4 * np.pi * area),
        "faz_axis_ratio": a / b,
        "faz_roundness": b / a,
        "faz_roundness_4pi": np.pi**2 * b / a,
        "faz_solidity": 1,
    }


@pytest.mark.parametrize("degrees", [0, 22.5, 45, 100])
@pytest.mark.parametrize(("a", "b"), [(15, 15), (40, 40), (90, 90), (24, 12), (50, 35), (90, 30)])
def test_discs_and_ellipses(a, b, degrees):
    values = measure({"faz": shapes.ellipse(200, a, b, degrees)}, 0.01).values
    expected = expected_of_ellipse(a / 100, b / 100)
    assert {name: values[name] for name in expected} == pytest.approx(expected, rel=0.02)


def test_a_disc_on_pixels_that_are_not_square():
    spacing = (0.012, 0.004)
    values = measure({"faz": shapes.ellipse((100, 400), 0.3, 0.3, 0, spacing)}, spacing).values
    expected = expected_of_ellipse(0.3, 0.3)
    assert {name: values[name] for name in expected} == pytest.approx(expected, rel=0.02)


def test_a_small_disc_is_round_and_solid_where_pixel_outlines_are_not():
    disc = shapes.ellipse(64, 15, 15)
    (pixelwise,) = skimage.measure.regionprops(1 * disc)
    assert pixelwise.solidity < 0.98 and 4 * np.pi * disc.sum() / pixelwise.perimeter**2 < 0.97
    values = measure({"faz": disc}).values
    assert values["faz_solidity"] > 0.995 and values["faz_circularity"] > 0.99


def test_a_lobed_zone_agrees_with_scikit_image():
    x, y = shapes.axes(400, 15)
    lobed = np.hypot(x, 1.3 * y) < 130 * (1 + 0.2 * np.cos(5 * np.arctan2(y, x)))
    (region,) = skimage.measure.regionprops(1 * lobed)
    values = measure({"faz": lobed}, 0.01).values
    assert values["faz_area_mm2"] == pytest.approx(region.area / 1e4)
    ratio = region.axis_major_length / region.axis_minor_length
    assert values["faz_axis_ratio"] == pytest.approx(ratio, rel=1e-4)
    assert values["faz_perimeter_mm"] == pytest.approx(region.perimeter_crofton / 100, rel=0.02)
    assert values["faz_solidity"] == pytest.approx(region.solidity, rel=0.01)


@pytest.mark.parametrize("radius", [0.5, 1, 2, 3, 4, 6])
def test_tiny_blobs_are_never_rounder_than_a_disc(radius):
    blob = shapes.ellipse(64, radius, radius)
    found = measure({"faz": blob}, 0.01)
    assert found.values["faz_area_mm2"] == pytest.approx(blob.sum() * 1e-4)
    if blob.sum() < 30:
        assert found.missing["faz_circularity"] == "FAZ too small"
    else:
        assert 0.9 < found.values["faz_circularity"] <= 1


def test_the_largest_piece_is_filled_and_measured():
    mask = shapes.ring(100, 28, 4)
    mask[2:6, 2:6] = True
    area = measure({"faz": mask}, 0.01).values["faz_area_mm2"]
    assert area == pytest.approx(np.pi * 0.3**2, rel=0.01)


def test_a_zone_that_may_go_on_out_of_sight_is_not_measured():
    disc, valid = shapes.ellipse(100, 20, 20), np.ones((100, 100), bool)
    valid[50, 50] = False
    assert measure({"faz": disc & valid}, 0.01, valid=valid).values["faz_area_mm2"] > 0.12
    valid[:40] = False
    for found in measure({"faz": disc[40:]}, 0.01), measure({"faz": disc & valid}, valid=valid):
        assert {found.missing[name] for name in columns.FAZ_SHAPE} == {"FAZ cut off"}


@pytest.mark.parametrize(("eye", "right"), [("OD", "nasal"), ("OS", "temporal")])
def test_etdrs_fields_lie_around_the_zone_by_laterality(eye, right):
    x, down = shapes.axes((320, 700), spacing=(0.02, 0.01))
    x, radius = x - 0.3, np.hypot(x - 0.3, down)
    vessels = ((x > abs(down)) & (radius < 1.5)) | ((-down > abs(x)) & (radius > 1.5))
    values = measure({"vessels": vessels, "faz": radius < 0.2}, (0.02, 0.01), eye).values
    expected = {name: 0 for name in columns.REGIONS if name.startswith("etdrs")}
    expected |= {f"etdrs_{name}_density": 0.25 for name in ("centre", "inner", "outer")}
    expected |= {f"etdrs_inner_{right}_density": 1, "etdrs_outer_superior_density": 1}
    assert {name: values[name] for name in expected} == pytest.approx(expected, abs=0.01)


def test_fields_outside_the_scan_or_of_an_unknown_side_are_empty():
    found = measure({"vessels": shapes.mesh(150), "faz": shapes.ellipse(150, 15, 15)}, 0.02)
    assert found.values["etdrs_inner_superior_density"] == pytest.approx(0.35, abs=0.06)
    assert found.missing["etdrs_outer_superior_density"] == "outside the scan"
    assert found.missing["etdrs_inner_nasal_density"] == columns.NO_EYE


@pytest.mark.parametrize("spacing", [(0.01, 0.01), (0.005, 0.015)])
def test_fd300_is_the_density_in_the_ring_outside_the_zone(spacing):
    radius = np.hypot(*shapes.axes(300, spacing=spacing))
    masks = {"vessels": (radius < 0.45) | (radius > 0.62), "faz": radius < 0.3}
    expected = (0.45**2 - 0.3**2) / (0.6**2 - 0.3**2)
    assert measure(masks, spacing).values["fd300_density"] == pytest.approx(expected, rel=0.015)
