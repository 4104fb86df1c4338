"""The physics of the trees and the bed, and the geometry of their drawing."""

import numpy as np
import pytest

from octaflow_jax.simulation import noise
from octaflow_jax.simulation.capillaries import PIECES, grow_bed
from octaflow_jax.simulation.drawing import footprint
from octaflow_jax.simulation.tissue import cross_section
from octaflow_jax.simulation.trees import Vessels, grow_trees

# A trunk from (0, 0) to (0, 3) that forks to (4, 3) and (0, 5).
FORK = Vessels(
    np.array([[0.0, 0], [0, 3], [4, 3], [0, 5]]), np.array([0, 0, 1, 1]), np.array([9.0, 9, 8, 1])
)


def random_trees(seed):
    rng = np.random.default_rng(seed)
    tips, radii = rng.uniform(0, 120, (30, 2)), rng.uniform(1, 4, 30)
    return grow_trees(rng, np.array([[0.0, -10], [130, 60]]), tips, radii), tips, radii


def test_lengths_along_a_fork():
    assert FORK.tips.tolist() == [2, 3]
    assert FORK.sum_from_root(FORK.length).tolist() == [0, 3, 7, 5]
    assert FORK.distance_to_tip().tolist() == [7, 4, 0, 0]
    np.testing.assert_allclose(FORK.velocity[2:], [2, 1])


@pytest.mark.parametrize("seed", range(3))
def test_trees_reach_their_tips_and_obey_murrays_law(seed):
    trees, tips, radii = random_trees(seed)
    np.testing.assert_allclose(trees.points[trees.tips], tips, atol=1e-9)
    np.testing.assert_allclose(trees.radius[trees.tips], radii)

    parents, inner = trees.parent[2:], np.unique(trees.parent)
    assert (np.bincount(parents) > 1).sum() >= 20
    cubes = np.bincount(parents, trees.radius[2:] ** 3)
    np.testing.assert_allclose(cubes[inner], trees.radius[inner] ** 3)
    carried = trees.velocity * trees.radius**2
    np.testing.assert_allclose(carried[:2].sum(), carried[trees.tips].sum())


def test_the_bed_conserves_flow_at_its_junctions():
    supply = np.array([[20.0, 20]]), np.array([[100.0, 100]])
    bed = grow_bed(np.random.default_rng(0), (120, 120), 15, 1.2, supply)
    assert np.median(bed.radius) == pytest.approx(1.2, rel=0.01)

    ends = bed.points.reshape(-1, PIECES + 1, 2)[:, [0, -1]].reshape(-1, 2)
    junction = np.unique(ends.round(6), axis=0, return_inverse=True)[1].ravel()
    flow = np.repeat(bed.flow[:: PIECES + 1], 2)
    largest = np.zeros(junction.max() + 1)
    np.maximum.at(largest, junction, flow)
    # Of at most three capillaries at a junction, the largest flow is the sum of the others.
    unbalanced = ~np.isclose(2 * largest, np.bincount(junction, flow), atol=0.01)
    assert len(largest) > 150
    assert unbalanced.sum() == 2  # The inlet and the outlet.


@pytest.mark.parametrize("seed", range(2))
def test_drawing_agrees_with_distances_to_every_piece(seed):
    trees, shape = random_trees(seed)[0], (70, 90)
    hits = footprint(trees, shape, margin=0)
    depth = hits.paint(hits.take(trees.radius) - hits.distance)

    pixels = np.indices(shape).reshape(2, -1).T[:, None]
    start, course = trees.points[trees.parent][2:], (trees.points - trees.points[trees.parent])[2:]
    along = (((pixels - start) * course).sum(-1) / (course**2).sum(-1)).clip(0, 1)
    distance = np.linalg.norm(pixels - start - along[..., None] * course, axis=-1)
    expected = (trees.radius[2:] - distance).max(1).clip(0).reshape(shape)
    np.testing.assert_allclose(depth, expected, atol=1e-3)


def test_values_are_interpolated_along_a_piece():
    line = Vessels(np.array([[1.0, 0], [1, 4]]), np.array([0, 0]), np.full(2, 0.1))
    hits = footprint(line, (3, 5), margin=0)
    expected = [[0] * 5, [2, 3, 4, 5, 6], [0] * 5]
    np.testing.assert_allclose(hits.paint(hits.interpolate(np.array([2, 6]))), expected)


def test_the_profile_is_blunt_in_capillaries_and_rounded_in_wide_vessels():
    place = np.linspace(0, 1, 11)
    thin, wide = (cross_section(place, np.array(radius), 2) for radius in (1.0, 25.0))
    assert thin[0] == wide[0] == 1
    assert thin[-1] > 0.8 and wide[-1] < 0.3
    np.testing.assert_allclose(np.diff(wide, 3), 0, atol=1e-9)


def test_noise_has_unit_deviation_and_the_asked_direction():
    rng = np.random.default_rng(0)
    assert noise.smooth_field(rng, (300, 300), 8).std() == pytest.approx(1, abs=0.1)
    curve = noise.smooth_curve(rng, np.arange(0, 400, 0.1))
    assert np.count_nonzero(np.diff(curve > 0)) == pytest.approx(400, rel=0.15)
    grain = noise.grain(rng, (200, 200), 0, 2)
    assert abs((grain[1:] * grain[:-1]).mean()) < 0.05
    assert (grain[:, 1:] * grain[:, :-1]).mean() > 0.9
