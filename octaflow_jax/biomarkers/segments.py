"""Speed per vessel: the segments of a vessel mask, each with its shape and its flow."""

import dataclasses

import numpy as np
from scipy import ndimage

from octaflow_jax.biomarkers.graph import VesselGraph, vessel_graph

COLUMNS = (
    "segment",
    "x",
    "y",
    "length_px",
    "diameter_px",
    "tortuosity",
    "mean_speed",
    "centreline_speed",
)
SHORTEST = 8.0
"""Pieces shorter than this many pixels belong to a junction or to speckle."""
PINHOLE = 8
"""Holes of up to this many pixels are speckle; each would split its vessel into four segments."""


@dataclasses.dataclass(frozen=True)
class Segments:
    """Vessel segments, numbered from 1, the longest first.

    Attributes:
        rows: One a segment, with the keys `COLUMNS`. `x` and `y` are its middle; `mean_speed` is
            over its pixels, without its junctions; a loop's `tortuosity` is None.
        labels: Each vessel pixel's segment, else 0, [H, W].
    """

    rows: list[dict[str, float | None]]
    labels: np.ndarray


def vessel_segments(vessels: np.ndarray, speed: np.ndarray) -> Segments:
    """Cuts a vessel mask [H, W] at its junctions, and measures the pieces on a speed map."""
    if vessels.shape != speed.shape:
        raise ValueError(f"the mask is {vessels.shape} and the speed map {speed.shape}")
    gaps, _ = ndimage.label(~np.asarray(vessels, bool))
    vessels = (gaps == 0) | (np.bincount(gaps.ravel()) <= PINHOLE)[gaps]
    del gaps
    graph = vessel_graph(vessels)
    kept = np.argsort(-graph.length, kind="stable")[: np.count_nonzero(graph.length >= SHORTEST)]
    labels = np.zeros(vessels.shape, np.int32)
    if not kept.size:
        return Segments([], labels)

    number = np.zeros(len(graph), np.int32)
    number[kept] = np.arange(1, kept.size + 1)
    middle = (graph.offsets[:-1] + graph.offsets[1:]) // 2
    is_own = _beyond_forks(graph)
    is_own[middle] = True
    nearest = graph.nearest_point()[vessels]
    away = np.hypot(*(np.argwhere(vessels).astype(np.int32) - graph.pixels[nearest]).T)
    owner = (number[graph.branch] * is_own)[nearest] * (away <= graph.widths[nearest] / 2 + 1.5)
    labels[vessels] = owner
    own_share = graph.mean_along(is_own)
    columns = (
        number[kept],
        graph.pixels[middle[kept], 1],
        graph.pixels[middle[kept], 0],
        graph.length[kept],
        (graph.mean_along(graph.widths * is_own) / own_share)[kept],
        np.where(graph.is_loop, np.array(None), graph.tortuosity)[kept],
        np.bincount(owner, speed[vessels])[1:] / np.bincount(owner)[1:],
        (graph.mean_along(speed[tuple(graph.pixels.T)] * is_own) / own_share)[kept],
    )
    values = zip(*(column.tolist() for column in columns), strict=True)
    return Segments([dict(zip(COLUMNS, row, strict=True)) for row in values], labels)


def _beyond_forks(graph: VesselGraph) -> np.ndarray:
    """The points that are clear of their branch's ends, where it lies within another vessel."""
    at = np.arange(len(graph.pixels))
    first, last = graph.offsets[graph.branch], graph.offsets[graph.branch + 1] - 1
    return (at - first >= graph.widths[first] / 2) & (last - at >= graph.widths[last] / 2)
