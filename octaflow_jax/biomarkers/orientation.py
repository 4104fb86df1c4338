"""The distribution of vessel directions (Xie et al.), from the Hessian at several scales.

Directions are in radians from 0 to π, anticlockwise from the horizontal as the image is shown.
"""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np
from scipy import fft, ndimage

from octaflow_jax.biomarkers.ellipse import Ellipse, fit_ellipse

SCALES = (1.25, 2.5, 5.0)
"""The σ of the Hessians, in pixels."""
TAU = 0.75
BINS = 36


@dataclasses.dataclass(frozen=True)
class Orientation:
    """The directions of N vessel pixels.

    Attributes:
        where: Those pixels, [H, W].
        directions: [N].
        weights: Each one's vesselness, [N].
    """

    where: np.ndarray
    directions: np.ndarray
    weights: np.ndarray

    @functools.cached_property
    def resultant(self) -> complex:
        """The mean of exp(2iθ)."""
        cos, sin = (
            np.average(part(2 * self.directions), weights=self.weights) for part in (np.cos, np.sin)
        )
        return complex(cos, sin)

    @functools.cached_property
    def histogram(self) -> np.ndarray:
        """The weight around each multiple of π / `BINS`, with a mean of 1."""
        share, lower = np.modf(self.directions * (BINS / np.pi))
        lower = lower.astype(int) % BINS
        upper = np.bincount(lower, self.weights * share, BINS)
        counts = np.bincount(lower, self.weights, BINS) - upper + np.roll(upper, 1)
        return ndimage.gaussian_filter1d(counts / counts.mean(), 1.0, mode="wrap")

    @functools.cached_property
    def ellipse(self) -> Ellipse | None:
        """The fit to the polar curve of the doubled angles."""
        return _fit(self.histogram)

    @functools.cached_property
    def mirrored_ellipse(self) -> Ellipse | None:
        """The fit to the polar curve of the histogram repeated over 180° to 360°."""
        return _fit(np.tile(self.histogram, 2))


def polar_curve(radii: np.ndarray) -> np.ndarray:
    """The (x, y) of radii at equal steps around the circle."""
    angles = np.linspace(0, 2 * np.pi, len(radii), endpoint=False)
    return np.stack([radii * np.cos(angles), radii * np.sin(angles)], axis=1)


def orientation(
    image: np.ndarray, where: np.ndarray, scales: Sequence[float] = SCALES
) -> Orientation | None:
    """The directions of bright ridges at the pixels `where`; None if there is no ridge.

    Jerman's filter saturates, so it gives the weights while the strongest ridge picks the scale.
    Its reference is the strongest ridge among these pixels, so a logo elsewhere changes nothing.
    """
    margin = int(3 * max(scales))
    shape = tuple(fft.next_fast_len(side + 2 * margin, real=True) for side in image.shape)
    pads = [(margin, full - side - margin) for side, full in zip(image.shape, shape, strict=True)]
    spectrum = fft.rfft2(np.pad(image.astype(np.float32), pads, mode="symmetric"))
    at = np.flatnonzero(np.pad(where, pads))
    down = 2 * np.pi * fft.fftfreq(shape[0]).astype(np.float32)[:, None]
    right = 2 * np.pi * fft.rfftfreq(shape[1]).astype(np.float32)
    # Of the negated Hessian: its mean eigenvalue, and the two parts of their half-difference.
    filters = ((right**2 + down**2) / 2, (down**2 - right**2) / 2, down * right)

    best, weights, best_cos, best_sin = np.zeros((4, at.size), np.float32)
    noise = 1e-4 * np.abs(image).max()
    for sigma in scales:
        blurred = spectrum * (sigma**2 * _gaussian(down, sigma) * _gaussian(right, sigma))
        mean, cos, sin = (fft.irfft2(blurred * each, shape).ravel()[at] for each in filters)
        ridge = (mean + np.sqrt(cos**2 + sin**2)) * (mean > noise)
        weights = np.maximum(weights, jerman(ridge))
        is_best = ridge > best
        best_cos += is_best * (cos - best_cos)
        best_sin += is_best * (sin - best_sin)
        best = np.maximum(best, ridge)
    if not weights.any():
        return None
    directions = np.arctan2(best_sin, best_cos) / 2
    return Orientation(where, directions + np.float32(np.pi) * (directions < 0), weights)


def jerman(ridge: np.ndarray, tau: float = TAU) -> np.ndarray:
    """Vesselness in 0…1 (Jerman et al., IEEE TMI 2016) from λ, the negated larger eigenvalue."""
    ridge = np.maximum(ridge, 0)
    if not ridge.any():
        return ridge
    ratio = np.minimum(ridge / (tau * ridge.max()), 0.5)  # λ/ρ; the response is 1 from a half up.
    return 27 * ratio**2 * (1 - ratio) / ((1 + ratio) ** 2 * (1 + ratio))


def _fit(radii: np.ndarray) -> Ellipse | None:
    """None if the fit runs far beyond the curve, as it can between the lobes of a few vessels."""
    fit = fit_ellipse(polar_curve(radii))
    return fit if fit and fit.major < 4 * radii.max() else None


def _gaussian(frequencies: np.ndarray, sigma: float) -> np.ndarray:
    """Cut off where it is negligible, as arithmetic on denormal numbers is slow."""
    return np.exp(-((sigma * frequencies) ** 2) / 2) * (sigma * np.abs(frequencies) < 6)
