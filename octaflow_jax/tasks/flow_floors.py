"""Predictions that need no network, which any flow model has to beat."""

from collections.abc import Callable, Iterable

import numpy as np
from scipy import ndimage

from octaflow_jax.tasks.flow_scores import MAX_SPEED, MIN_SPEED
from octaflow_jax.tasks.task import Arrays

BLURS = (0.5, 1.0, 2.0, 4.0)
SPEEDS = np.geomspace(0.05, MAX_SPEED, 1024)


def fit_floors(training: Iterable[Arrays]) -> dict[str, Callable[[np.ndarray], Arrays]]:
    """A constant, the median speed; and a lookup, the median speed at each blurred brightness.

    The blur is the one that gives the least error of log speed on the prepared `training` scans.
    """
    counts = np.zeros((len(BLURS), 256, len(SPEEDS)))
    for arrays in training:
        used = arrays["valid"] & (arrays["speed"] > MIN_SPEED)
        bins = np.minimum(np.searchsorted(SPEEDS, arrays["speed"][used]), len(SPEEDS) - 1)
        for table, blur in zip(counts, BLURS, strict=True):
            cells = _brightness(arrays["image"], blur)[used] * len(SPEEDS) + bins
            table += np.bincount(cells, minlength=table.size).reshape(table.shape)

    medians = _median_bin(counts)
    errors = (counts * abs(np.arange(len(SPEEDS)) - medians[..., None])).sum((1, 2))
    best = errors.argmin()
    known = np.flatnonzero(counts[best].any(1))
    lookup = np.interp(np.arange(256), known, SPEEDS[medians[best, known]])
    constant = SPEEDS[_median_bin(counts[0].sum(0))]
    return {
        "constant": lambda image: {"speed": np.full(image.shape, constant)},
        "brightness_lookup": lambda image: {"speed": lookup[_brightness(image, BLURS[best])]},
    }


def _brightness(image: np.ndarray, blur: float) -> np.ndarray:
    return np.rint(ndimage.gaussian_filter(image, blur)).astype(int)


def _median_bin(counts: np.ndarray) -> np.ndarray:
    running = counts.cumsum(-1)
    return (running < running[..., -1:] / 2).sum(-1)
