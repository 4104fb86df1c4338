"""The measures of one vessel network: all vessels, the arteries or the veins."""

import cmath
import dataclasses
import math

import numpy as np

from octaflow_jax.biomarkers import columns, fractal, grid
from octaflow_jax.biomarkers.graph import VesselGraph, vessel_graph
from octaflow_jax.biomarkers.orientation import Orientation, orientation
from octaflow_jax.biomarkers.scale import Spacing

COUNTED = ("vessel_length_density", "vessel_length_mm_per_mm2", "bifurcations")
"""Zero for a mask without vessels, where the other measures do not exist."""
SCALED = (*COUNTED, "vessel_diameter_um", "fractal_dimension")
LEAST_RESOLVED = 0.5
"""The share of a mask's outline that must survive on the grid."""
MOST_CELLS = 16e6
SMOOTHING = (2.5, 6.0)
"""Within these cells, centrelines are smoothed over the mean width: tortuosity needs no scale."""


@dataclasses.dataclass(frozen=True)
class Network:
    """The values of `columns.NETWORK`, and what they came from, each on a grid of its own."""

    values: columns.Values
    graph: VesselGraph | None = None
    boxes: fractal.BoxCount | None = None
    orientation: Orientation | None = None


def measure_network(
    mask: np.ndarray, valid: np.ndarray, spacing_mm: Spacing | None, grid_um: float = grid.GRID_UM
) -> Network:
    """Measures `mask`, which lies within `valid`."""
    spacing = spacing_mm or (1.0, 1.0)
    cell = grid_um / 1000 if spacing_mm else grid.cell_by_width(mask, spacing, 3, MOST_CELLS)
    cells = grid.at_half_maximum(grid.coverage(mask, spacing, cell))
    cell = math.sqrt(mask.size * spacing[0] * spacing[1] / cells.size)
    graph = vessel_graph(cells, float(np.clip(grid.mean_width(mask, spacing) / cell, *SMOOTHING)))
    region = np.count_nonzero(valid)
    density = np.count_nonzero(mask) / region
    values: columns.Values = dict.fromkeys(columns.NETWORK, "no vessel branches")
    values["vessel_area_density"] = density
    boxes = directions = None

    if density == 1 or (
        (len(graph) or density > 0.1)
        and grid.wall_length(cells, (cell, cell)) < LEAST_RESOLVED * grid.wall_length(mask, spacing)
    ):
        reason = "vessels fill the scan" if density == 1 else "vessels finer than --grid_um"
        return Network(dict.fromkeys(values, reason) | {"vessel_area_density": density})
    if len(graph):
        boxes = fractal.count_boxes(graph.skeleton, [um / grid_um for um in fractal.BOXES_UM])
        directions = _directions(mask, spacing)
        values |= _skeleton_values(graph, cell, cells.size * region / mask.size)
        values["fractal_dimension"] = boxes.dimension
        values |= _orientation_values(directions) if directions else {}
    elif density < 0.5:
        values |= dict.fromkeys(COUNTED, 0)
    if not spacing_mm:
        return Network(values | dict.fromkeys(SCALED, columns.NO_SCALE), graph, None, directions)
    return Network(values, graph, boxes, directions)


def _skeleton_values(graph: VesselGraph, cell_mm: float, region: float) -> columns.Values:
    is_open = ~graph.is_loop
    return {
        "vessel_length_density": np.count_nonzero(graph.skeleton) / region,
        "vessel_length_mm_per_mm2": graph.length.sum() / region / cell_mm,
        "vessel_diameter_um": 1000 * cell_mm * np.average(graph.widths, weights=graph.shares),
        "bifurcations": len(graph.junctions),
        "tortuosity": np.average(graph.tortuosity[is_open], weights=graph.length[is_open])
        if is_open.any()
        else "only closed loops, which have no chord",
    }


def _directions(mask: np.ndarray, spacing: Spacing) -> Orientation | None:
    """On a grid set by the vessels' own width, so that the result does not depend on the scale."""
    covered = grid.coverage(mask, spacing, grid.cell_by_width(mask, spacing, 2, MOST_CELLS))
    return orientation(covered, grid.at_half_maximum(covered))


def _orientation_values(found: Orientation) -> columns.Values:
    ellipses = {
        "orientation_ratio": found.ellipse,
        "orientation_ratio_mirrored": found.mirrored_ellipse,
    }
    coherence, doubled = cmath.polar(found.resultant)
    return {
        **{name: fit.axis_ratio if fit else "no ellipse fits" for name, fit in ellipses.items()},
        "orientation_coherence": min(coherence, 1.0),
        "orientation_dominant_deg": round(math.degrees(doubled / 2), 3) % 180
        if coherence > 0.005
        else "no direction dominates",
    }
