import numpy as np
import pytest
from scipy import ndimage
from skimage import morphology

from octaflow_jax.biomarkers import graph, skeleton
from octaflow_jax.biomarkers.graph import vessel_graph
from octaflow_jax.biomarkers.segments import COLUMNS, vessel_segments
from octaflow_jax.report.segments import number_segments
from tests.biomarkers import shapes


def test_a_fork_that_can_be_checked_by_eye():
    rows = ["#.......#", ".#.....#.", "..#...#..", "...#.#...", *["....#...."] * 5]
    found = vessel_graph(np.array([[pixel == "#" for pixel in row] for row in rows]), 0)
    assert found.junctions.tolist() == [[4, 4]]
    assert sorted(found.length) == pytest.approx([4, 4 * 2**0.5, 4 * 2**0.5])
    stem = found.path(np.argmin(found.length)).tolist()
    assert sorted([stem, stem[::-1]])[0] == [[row, 4] for row in range(4, 9)]


@pytest.mark.parametrize("width", [1.5, 3, 7, 16])
def test_straight_vessels_are_straight_and_as_wide_as_drawn_at_any_angle(width):
    graphs = [vessel_graph(shapes.bar(200, 180, width, a)) for a in np.arange(0, 180, 7.5)]
    assert {(len(found), len(found.junctions)) for found in graphs} == {(1, 0)}
    assert max(found.tortuosity[0] for found in graphs) < 1.005
    diameters = [found.diameter[0] for found in graphs]
    assert np.mean(diameters) == pytest.approx(width, abs=0.1)
    assert diameters == pytest.approx([width] * len(graphs), abs=0.8)


def test_the_staircase_is_not_measured():
    line = shapes.bar(240, 200, 1.5, 22.5)
    assert vessel_graph(line, smoothing=0).tortuosity[0] == pytest.approx(1.08, abs=0.005)
    assert vessel_graph(line).tortuosity[0] == pytest.approx(1, abs=0.002)
    assert vessel_graph(np.eye(101, dtype=bool)).length[0] == pytest.approx(100 * 2**0.5 + 1)


def test_a_half_circle_and_a_ring():
    ring = shapes.ring(200, 80, 3)
    assert vessel_graph(ring[:100]).tortuosity == pytest.approx([np.pi / 2], rel=0.01)
    closed = vessel_graph(ring)
    assert closed.length == pytest.approx([2 * np.pi * 80], rel=0.005)
    assert closed.is_loop.all() and np.isnan(closed.tortuosity).all() and not len(closed.junctions)


@pytest.mark.parametrize(("levels", "width"), [(0, 3), (1, 1), (2, 9), (3, 5), (4, 3)])
def test_a_tree_has_its_branchings(levels, width):
    found = vessel_graph(shapes.tree(levels, width=width))
    assert (len(found.junctions), len(found)) == (2**levels - 1, 2 ** (levels + 1) - 1)


@pytest.mark.parametrize("degrees", [0, 10, 25, 45])
def test_a_crossing_is_one_junction_however_many_pixels_it_has(degrees):
    cross = shapes.bar(120, 100, 8, degrees) | shapes.bar(120, 100, 8, degrees + 90)
    assert vessel_graph(cross).junctions == pytest.approx(np.array([[60, 60]]), abs=2)


def test_bumps_in_a_wall_are_no_branches():
    mask = shapes.bar(120, 100, 10, 0)
    mask[51:55, 30:90:12] = True
    neighbours = ndimage.convolve(1 * morphology.skeletonize(mask), np.ones((3, 3), int))
    assert (neighbours > 3).sum() >= 5
    assert (len(found := vessel_graph(mask)), len(found.junctions)) == (1, 0)


@pytest.mark.parametrize("seed", range(6))
def test_every_edge_of_any_skeleton_is_walked_once(seed):
    rng = np.random.default_rng(seed)
    mask = rng.random(rng.integers(2, 60, 2)) < rng.uniform(0.2, 0.9)
    pixels, edges = skeleton.link_pixels(skeleton.thin(mask))
    walk, offsets = skeleton.order_chains(edges, len(pixels))
    steps = np.delete(np.stack([walk[:-1], walk[1:]], axis=1), offsets[1:-1] - 1, axis=0)
    assert sorted(np.sort(steps).tolist()) == sorted(np.sort(edges).tolist())
    exact = ndimage.distance_transform_edt(mask)[tuple(pixels.T)]
    assert graph._distance_to_background(mask, pixels) == pytest.approx(exact)


def test_unsmoothed_branch_lengths_are_those_of_skan():
    skan = pytest.importorskip("skan")
    centrelines = skeleton.thin(shapes.tree(3))
    expected = np.sort(skan.Skeleton(centrelines).path_lengths())
    assert np.sort(vessel_graph(centrelines, smoothing=0).length) == pytest.approx(expected)


def test_one_vessel_of_100_000_pixels():
    found = vessel_graph(shapes.serpentine(100, 1000, pitch=8))
    assert (len(found), len(found.junctions)) == (1, 0)
    assert found.length[0] == pytest.approx(100 * 1000 + 99 * 8, rel=0.01)


def test_segments_have_their_own_size_and_speed():
    trunk, twig = shapes.bar(160, 150, 16, 0), shapes.bar(160, 120, 4, 90)
    twig[80:] = False
    speed = np.where(trunk, 40.0, 10.0 * twig)
    vessels = trunk | twig
    vessels[80, 30] = False  # A pinhole.
    vessels[150, 150] = True  # A speck.
    found = vessel_segments(vessels, speed)
    assert [list(row) for row in found.rows] == [list(COLUMNS)] * 3
    assert [row["mean_speed"] for row in found.rows] == pytest.approx([40, 40, 10], rel=0.03)
    assert [row["centreline_speed"] for row in found.rows] == pytest.approx([40, 40, 10], rel=0.03)
    assert [row["diameter_px"] for row in found.rows] == pytest.approx([16, 16, 4], abs=0.3)
    assert found.rows[2]["length_px"] == pytest.approx(60, abs=1)
    assert [found.labels[row["y"], row["x"]] for row in found.rows] == [1, 2, 3]
    assert found.labels[150, 150] == 0

    picture = number_segments(255.0 * vessels, found.labels, found.rows)
    plain = number_segments(255.0 * vessels, found.labels, [])
    written, count = ndimage.label((picture != plain).any(axis=2))
    assert count == 3
    assert all(written[3 * row["y"], 3 * row["x"]] for row in found.rows)


def test_segments_of_nothing_and_of_a_loop():
    assert vessel_segments(np.zeros((40, 40), bool), np.ones((40, 40))).rows == []
    (loop,) = vessel_segments(shapes.ring(80, 25, 4), np.ones((80, 80))).rows
    assert loop["tortuosity"] is None
