"""A capillary bed: a mesh of winding vessels whose flows obey Kirchhoff's laws."""

import numpy as np
from scipy import sparse, spatial
from scipy.sparse import linalg

from octaflow_jax.simulation.trees import Vessels

PIECES = 5
"""The straight pieces that make one capillary."""


def grow_bed(
    rng: np.random.Generator,
    shape: tuple[int, int],
    spacing: float,
    radius: float,
    supply: tuple[np.ndarray, np.ndarray] | None = None,
) -> Vessels:
    """A mesh that covers an image.

    Args:
        rng: The source of the mesh.
        shape: Of the image.
        spacing: The typical width of a loop, in pixels.
        radius: Of the median capillary.
        supply: Where blood enters and where it leaves the bed, as two arrays of positions
            [T, 2]. Without it, flows are random, which is faster.

    Returns:
        Capillaries of `PIECES + 1` nodes each, whose ends meet at the mesh's junctions.
    """
    extent = np.add(shape, 4 * spacing)
    cells = spatial.Delaunay(rng.random((int(extent.prod() / spacing**2), 2)) * extent)
    junctions = cells.points[cells.simplices].mean(1) - 2 * spacing
    junctions += rng.normal(0, 0.15 * spacing, junctions.shape)
    first, second = np.repeat(np.arange(len(junctions)), 3), cells.neighbors.ravel()
    keep = (first < second) & (rng.random(len(first)) < 0.85)
    first, second = first[keep], second[keep]

    conductance = rng.lognormal(0, 0.7, len(first))
    flow = conductance if supply is None else _flows(junctions, first, second, conductance, supply)
    # Dead ends carry no blood, and OCTA does not show them.
    perfused = flow > 1e-3 * np.median(flow)
    first, second, flow = first[perfused], second[perfused], flow[perfused]

    along = np.linspace(0, 1, PIECES + 1)
    bends = rng.normal(0, (0.16, 0.08), (len(first), 2)) @ np.sin(np.pi * np.outer((1, 2), along))
    course = (junctions[second] - junctions[first])[:, None]
    points = junctions[first, None] + along[:, None] * course
    points += bends[..., None] * course[..., ::-1] * (1, -1)
    nodes = np.arange(points.size // 2)
    return Vessels(
        points.reshape(-1, 2),
        nodes - (nodes % (PIECES + 1) > 0),
        np.repeat(flow / np.median(flow) * radius**3, PIECES + 1),
    )


def _flows(
    junctions: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    conductance: np.ndarray,
    supply: tuple[np.ndarray, np.ndarray],
) -> np.ndarray:
    """The flow in each capillary, with pressure 1 at the inlets and 0 at the outlets."""
    count = len(junctions)
    links = sparse.coo_array((conductance, (first, second)), shape=(count, count))
    inlets, outlets = (spatial.KDTree(junctions).query(sites)[1] for sites in supply)
    inflow, outflow = (np.bincount(sites, minlength=count) * 3.0 for sites in (inlets, outlets))
    # The tiny leak gives a pressure to islands that have neither inlet nor outlet.
    system = sparse.csgraph.laplacian(links + links.T) + sparse.diags_array(inflow + outflow + 1e-9)
    pressure = linalg.spsolve(system.tocsc(), inflow)
    return conductance * np.abs(pressure[first] - pressure[second])
