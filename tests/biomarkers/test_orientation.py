import numpy as np
import pytest
from scipy import optimize

from octaflow_jax import measure
from octaflow_jax.biomarkers.ellipse import Ellipse, fit_ellipse
from octaflow_jax.biomarkers.orientation import jerman, orientation
from tests.biomarkers import shapes

RINGS = (np.hypot(*shapes.axes(300)) % 12 < 4) & shapes.ellipse(300, 140, 140)


def measured(mask, spacing=None):
    values = measure({"vessels": mask}, spacing).values
    return {k.removeprefix("orientation_"): v for k, v in values.items() if "orientation" in k}


@pytest.mark.parametrize("degrees", [0, 20, 45, 90, 115, 170])
def test_parallel_lines_are_coherent_in_their_direction(degrees):
    found = measured(shapes.stripes(200, degrees))
    assert found["coherence"] > 0.95
    assert (found["dominant_deg"] - degrees + 90) % 180 == pytest.approx(90, abs=1)
    assert found["ratio_mirrored"] > 5


@pytest.mark.parametrize("mask", [shapes.mesh(400), RINGS])
def test_an_isotropic_field_has_no_direction(mask):
    found = measured(mask)
    assert found["coherence"] < 0.04
    assert 1 <= found["ratio"] < 1.12 and 1 <= found["ratio_mirrored"] < 1.12


def test_doubling_misses_one_preferred_direction_and_sees_a_grid():
    leaning = measured(shapes.mesh(300).repeat(4, axis=1)[:, ::3])
    assert leaning["ratio"] < 1.2 and leaning["ratio_mirrored"] > 1.5
    grid = measured(shapes.stripes(300, 20, 30) | shapes.stripes(300, 110, 30))
    assert grid["ratio"] > 2 and grid["coherence"] < 0.05


def test_directions_are_those_on_the_retina_when_pixels_are_not_square():
    found = measured(shapes.stripes(200, 45), (0.02, 0.01))
    assert found["dominant_deg"] == pytest.approx(np.degrees(np.arctan(2)), abs=1)


def test_jermans_response_follows_its_formula():
    ridge = np.array([-1, 0, 0.1, 0.3, 0.375, 0.8, 1])
    rising = [27 * value**2 * (0.75 - value) / (value + 0.75) ** 3 for value in (0.1, 0.3)]
    assert jerman(ridge, tau=0.75) == pytest.approx([0, 0, *rising, 1, 1, 1])


def test_a_wide_rough_vessel_takes_its_direction_from_a_wide_scale():
    wide = shapes.bar(120, 200, 14, 30)
    image = wide * (1 + 0.15 * np.random.default_rng(0).normal(size=wide.shape))
    core = shapes.bar(120, 80, 4, 30)
    assert np.degrees(orientation(image, core).directions) == pytest.approx(30, abs=4)
    assert abs(orientation(image, core, scales=[1.25]).resultant) < 0.5


def test_a_flat_image_has_no_directions_and_a_logo_changes_none():
    assert orientation(np.full((64, 64), 7.0), np.ones((64, 64), bool)) is None
    assert not jerman(np.zeros(4)).any()
    vessels = shapes.mesh(160)
    vessels[:, 100:] = False
    with_logo = vessels + 50.0 * np.pad(np.ones((4, 4)), [(20, 136), (140, 16)])
    expected = orientation(1.0 * vessels, vessels).histogram
    assert orientation(with_logo, vessels).histogram == pytest.approx(expected, abs=1e-3)


def test_the_fit_recovers_an_ellipse_and_refuses_a_line():
    axes = np.array([[0.8, -0.6], [0.6, 0.8]]) * [50, 20]
    fit = fit_ellipse(Ellipse(np.array([300, -70]), axes).outline(30)[:20])
    assert [*fit.centre, fit.major, fit.axis_ratio] == pytest.approx([300, -70, 100, 2.5], 1e-3)
    assert fit_ellipse(np.outer(np.arange(9), [1, 2])) is None


def test_the_fit_minimises_szpaks_cost():
    points = Ellipse(np.zeros(2), np.diag([3.0, 1.0])).outline(80)[:50]
    points += np.random.default_rng(0).normal(0, 0.15, points.shape)
    x, y = ((points - points.mean(axis=0)) / (points - points.mean(axis=0)).std()).T

    def cost(conic):
        a, b, c, d, e, f = conic
        value = a * x * x + b * x * y + c * y * y + d * x + e * y + f
        slope = (2 * a * x + b * y + d) ** 2 + (b * x + 2 * c * y + e) ** 2
        return np.sum(value**2 / slope) + (1e-3 * conic @ conic / (4 * a * c - b * b)) ** 2

    a, b, c, *_ = optimize.minimize(cost, np.array([1, 0, 5, 0, 0, -4.0]), tol=1e-9).x
    low, high = np.linalg.eigvalsh([[a, b / 2], [b / 2, c]])
    assert fit_ellipse(points).axis_ratio == pytest.approx(np.sqrt(high / low), rel=1e-3)


def test_points_on_a_hyperbola_still_get_an_ellipse():
    x = np.linspace(-2, 2, 30)
    assert 1 <= fit_ellipse(np.stack([x, np.sqrt(1 + x**2)], axis=1)).axis_ratio < np.inf
