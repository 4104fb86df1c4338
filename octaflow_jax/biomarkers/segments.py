"""Speed per vessel: the segments of a vessel mask, each with its shape and its flow."""

import dataclasses

import numpy as np
from scipy import ndimage

from octaflow_jax.biomarkers.graph import vessel_graph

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
            over all its pixels; a loop's `tortuosity` is None.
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
    owner = number[graph.branch][graph.nearest_point()[vessels]]
    labels[vessels] = owner
    middle = graph.pixels[(graph.offsets[kept] + graph.offsets[kept + 1]) // 2]
    columns = (
        number[kept],
        middle[:, 1],
        middle[:, 0],
        graph.length[kept],
        graph.diameter[kept],
        np.where(graph.is_loop, np.array(None), graph.tortuosity)[kept],
        np.bincount(owner, speed[vessels])[1:] / np.bincount(owner)[1:],
        graph.mean_along(speed[tuple(graph.pixels.T)])[kept],
    )
    values = zip(*(column.tolist() for column in columns), strict=True)
    return Segments([dict(zip(COLUMNS, row, strict=True)) for row in values], labels)
