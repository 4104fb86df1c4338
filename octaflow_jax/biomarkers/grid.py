"""Masks on square grids that do not depend on the size that a scan was exported at."""

import functools
import math

import numpy as np
from scipy import sparse

from octaflow_jax.biomarkers.scale import Spacing
from octaflow_jax.errors import InputError

GRID_UM = 10.0
"""The side of the cells that skeletons are measured on."""


def check_grid(grid_um: float) -> None:
    if not 2 <= grid_um <= 20:  # No cell is larger than the smallest box that is counted.
        raise InputError(f"--grid_um is {grid_um:g}; expected 2 to 20")


def coverage(mask: np.ndarray, spacing: Spacing, cell: float) -> np.ndarray:
    """The mean of a mask or image over each cell. Whole cells, of side about `cell`, tile it."""
    down, across = (
        _overlaps(pixels, max(1, round(pixels * size / cell)))
        for pixels, size in zip(mask.shape, spacing, strict=True)
    )
    return np.ascontiguousarray((across @ (down @ mask.astype(np.float32, copy=False)).T).T)


def at_half_maximum(covered: np.ndarray) -> np.ndarray:
    """The cells that are half covered, or nearly half as much as the best of faint neighbours.

    So a vessel that is thinner than a cell stays, unbroken.
    """
    peak = np.pad(covered, 1)
    peak = np.maximum(np.maximum(peak[:-2], peak[2:]), peak[1:-1])
    peak = np.maximum(np.maximum(peak[:, :-2], peak[:, 2:]), peak[:, 1:-1])
    return covered > np.maximum((0.2993 + 0.2 * peak) * peak, 0.0507)  # No share ties with these.


def wall_length(mask: np.ndarray, spacing: Spacing) -> float:
    """The length of the mask's outline by Crofton's formula, from its crossings of both axes."""
    upright = np.count_nonzero(mask[:, 1:] != mask[:, :-1]) * spacing[0]
    level = np.count_nonzero(mask[1:] != mask[:-1]) * spacing[1]
    return math.pi / 4 * (upright + level)


def mean_width(mask: np.ndarray, spacing: Spacing) -> float:
    """Twice the area over the outline, which is the width of a long ribbon."""
    area = np.count_nonzero(mask) * spacing[0] * spacing[1]
    return 2 * area / max(wall_length(mask, spacing), min(spacing))


def cell_by_width(mask: np.ndarray, spacing: Spacing, across: float, most: float) -> float:
    """The side of cells that lie `across` to the mean vessel's width; it needs no scale.

    They are never under half a pixel, more than `most`, or fewer than 128 to the shorter side.
    """
    pixel = spacing[0] * spacing[1]
    shorter = min(mask.shape[0] * spacing[0], mask.shape[1] * spacing[1])
    smallest = max(min(spacing) / 2, math.sqrt(mask.size * pixel / most))
    return max(min(mean_width(mask, spacing) / across, shorter / 128), smallest)


@functools.lru_cache(maxsize=32)
def _overlaps(pixels: int, cells: int) -> sparse.csr_array:
    """The share of each cell that each pixel makes up, [cells, pixels]."""
    cuts = np.union1d(np.arange(pixels + 1) * cells, np.arange(cells + 1) * pixels)
    shares = (np.diff(cuts) / pixels).astype(np.float32)
    return sparse.csr_array((shares, (cuts[:-1] // pixels, cuts[:-1] // cells)), (cells, pixels))
