"""The box-counting dimension."""

import dataclasses
from collections.abc import Sequence

import numpy as np

BOXES_UM = (20, 40, 80, 160, 320, 640)
"""The sides of the boxes. A skeleton's dimension depends on them, so they are fixed."""


@dataclasses.dataclass(frozen=True)
class BoxCount:
    """`counts` boxes of side `sizes`, in pixels, hold a part of the mask."""

    sizes: np.ndarray
    counts: np.ndarray

    @property
    def dimension(self) -> float:
        return -float(np.polyfit(np.log(self.sizes), np.log(self.counts), 1)[0])


def count_boxes(mask: np.ndarray, sizes: Sequence[float]) -> BoxCount:
    """Counts for a mask that is not empty.

    Boxes are stretched a little to tile the image, as part-boxes at its edges flatten the slope.
    """
    rows, columns = np.divmod(np.flatnonzero(mask), mask.shape[1])
    sides, counts = [], []
    for size in sizes:
        down, across = (_boxes(side, size) for side in mask.shape)
        hit = np.zeros((down[-1] + 1, across[-1] + 1), bool)
        hit.ravel()[(down * hit.shape[1])[rows] + across[columns]] = True
        sides.append(np.sqrt(mask.size / hit.size))
        counts.append(np.count_nonzero(hit))
    return BoxCount(np.array(sides), np.array(counts))


def _boxes(pixels: int, size: float) -> np.ndarray:
    """The box of each pixel along one side."""
    return (2 * np.arange(pixels) + 1) * min(pixels, max(1, round(pixels / size))) // (2 * pixels)
