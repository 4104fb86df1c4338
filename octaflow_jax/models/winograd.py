"""3×3 convolution by Winograd's minimal filtering (Lavin and Gray, CVPR 2016).

A tile of m×m outputs takes (m + 2)² multiplications instead of 9m², at the price of kernels that
are (m + 2)²/9 times as large. XLA's CPU back end has no such convolution of its own.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import DTypeLike

from octaflow_jax.models import products

BAND_TILES = 480
"""Large maps are worked in bands of about this many tiles, whose transforms stay in the cache."""

_POINTS = {2: (0, 1, -1), 4: (0, 1, -1, 2, -2)}


def _matrices(tile: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The input, kernel and output transforms: Toom–Cook at `_POINTS` and infinity."""

    def evaluation(terms: int) -> np.ndarray:
        return np.vstack([np.vander(_POINTS[tile], terms, increasing=True), np.eye(terms)[-1]])

    inputs = np.linalg.inv(evaluation(tile + 2)).T.round(12)
    scale = np.array([np.abs(row[row != 0]).min() for row in inputs])[:, None]
    return (inputs / scale).round(6), evaluation(3) * scale, evaluation(tile).T


def _combine(matrix: np.ndarray, terms: list[jax.Array]) -> jax.Array:
    """`matrix @ terms` along a new first axis, as sums that skip the zeros."""
    rows = [[float(c) * t for c, t in zip(row, terms, strict=True) if c] for row in matrix]
    return jnp.stack([sum(row[1:], row[0]) for row in rows])


def transform_kernel(kernel: jax.Array, tile: int) -> jax.Array:
    """[3, 3, in, out] to [(tile + 2)², in, out], columns before rows."""
    matrix = _matrices(tile)[1]
    both = np.einsum("ai,bj->baij", matrix, matrix).reshape(-1, 9).astype(np.float32)
    return products.einsum("tk,kio->tio", both, kernel.reshape(9, *kernel.shape[2:]), jnp.float32)


def convolve(x: jax.Array, kernel: jax.Array, tile: int, dtype: DTypeLike) -> jax.Array:
    """The zero-padded convolution of `x` with a kernel from `transform_kernel`."""
    batch, height, width, _ = x.shape
    rows, cols = -(-height // tile), -(-width // tile)
    bands = -(-rows // max(1, BAND_TILES // (batch * cols)))
    band_height = -(-rows // bands) * tile
    below, right = bands * band_height + tile - height - 1, (cols + 1) * tile - width - 1
    x = jnp.pad(x.astype(jnp.float32), [(0, 0), (1, below), (1, right), (0, 0)])
    if bands == 1:
        return _convolve_band(x, kernel, tile, dtype)[:, :height, :width]

    def band(top: jax.Array) -> jax.Array:
        part = lax.dynamic_slice_in_dim(x, top, band_height + tile, axis=1)
        return _convolve_band(part, kernel, tile, dtype)

    y = lax.map(band, band_height * jnp.arange(bands)).swapaxes(0, 1)
    return y.reshape(batch, bands * band_height, cols * tile, -1)[:, :height, :width]


def _convolve_band(x: jax.Array, kernel: jax.Array, tile: int, dtype: DTypeLike) -> jax.Array:
    """`x` is padded to one whole tile more each way than the result has."""
    inputs, _, outputs = _matrices(tile)
    batch, rows, cols, span = len(x), x.shape[1] // tile - 1, x.shape[2] // tile - 1, tile + 2

    def taps(t: jax.Array, axis: int, count: int) -> list[jax.Array]:
        t = t.reshape(*t.shape[:axis], count + 1, tile, *t.shape[axis + 1 :])
        parts = [lax.index_in_dim(t, i, axis + 1, keepdims=False) for i in range(tile)]
        return [
            lax.slice_in_dim(parts[i % tile], i // tile, i // tile + count, axis=axis)
            for i in range(span)
        ]

    x = _combine(inputs, taps(x, 1, rows))
    x = _combine(inputs, taps(x, 3, cols)).reshape(span * span, -1, x.shape[-1])
    y = products.matmul(x, kernel, dtype).reshape(span, span, batch, rows, cols, -1)
    y = _combine(outputs, list(y)).swapaxes(0, 1)
    y = _combine(outputs, list(y)).transpose(2, 3, 0, 4, 1, 5)
    return y.reshape(batch, rows * tile, cols * tile, -1)
