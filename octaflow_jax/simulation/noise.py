"""Smooth random functions, each with mean 0 and deviation about 1."""

import numpy as np
from scipy import ndimage


def smooth_field(rng: np.random.Generator, shape: tuple[int, int], size: float) -> np.ndarray:
    """A float32 image whose hills and hollows are about `size` pixels across."""
    rows, columns = (_bumps(length, size) for length in shape)
    knots = rng.standard_normal((rows.shape[1], columns.shape[1]), np.float32)
    # einsum keeps to one thread, which matters when scans are generated on all cores.
    return np.einsum("ik,kj->ij", rows, np.einsum("kl,jl->kj", knots, columns))


def smooth_curve(rng: np.random.Generator, positions: np.ndarray) -> np.ndarray:
    """A random function at `positions`, which changes sign about once in a unit of length."""
    table = ndimage.gaussian_filter1d(rng.standard_normal(8192), 3.6, mode="wrap")
    return (table / table.std()).astype(np.float32)[(positions * 16).astype(np.intp) % 8192]


def grain(
    rng: np.random.Generator, shape: tuple[int, int], down: float, across: float
) -> np.ndarray:
    """Float32 white noise blurred by Gaussians of these deviations, in pixels."""
    noise = ndimage.gaussian_filter(
        rng.standard_normal(shape, np.float32), (down, across), truncate=2.5
    )
    return noise / max(noise.std(), 1e-6)


def _bumps(length: int, size: float) -> np.ndarray:
    knots = np.arange(-1, length / size + 2)
    weights = np.exp(-((np.arange(length)[:, None] / size - knots) ** 2) / 0.8)
    weights[weights < 1e-6] = 0
    return (weights / np.linalg.norm(weights, axis=1, keepdims=True)).astype(np.float32)
