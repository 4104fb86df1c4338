"""3×3 convolution by Winograd's minimal filtering (Lavin and Gray, CVPR 2016).

A tile of m×m outputs takes (m + 2)² multiplications instead of 9m², at the price of kernels that
are (m + 2)²/9 times as large. XLA's CPU back end has no such convolution of its own.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import DTypeLike

from octaflow_jax.models import products

BAND_TILES = 480
"""Large maps are worked in bands of about this many tiles, whose transforms stay in the cache."""

_POINTS = {2: (0, 1, -1), 4: (0, 1, -1, 2, -2)}


def pays(shape: tuple[int, ...], features: int) -> bool:
    """Whether the saved products outweigh the transforms and their compiling, for such an input."""
    _, height, width, channels = shape
    if height * width <= 64 * 64:
        return min(channels, features) >= 96
    if channels >= 128:
        return features >= 16
    return min(channels, features) >= 32 and channels * features >= 64 * 64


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


@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def convolve(x: jax.Array, kernel: jax.Array, tile: int, dtype: DTypeLike) -> jax.Array:
    """The zero-padded convolution of `x` with a kernel from `transform_kernel`."""
    bands = _Bands(x.shape, tile)
    padded = bands.pad(x, 1)

    def band(top: jax.Array) -> jax.Array:
        y = products.matmul(bands.input_tiles(padded, top), kernel, dtype)
        return bands.from_tiles(y)

    y = lax.map(band, bands.tops).swapaxes(0, 1) if bands.count > 1 else band(bands.tops[0])
    return y.reshape(len(x), -1, *y.shape[-2:])[:, : x.shape[1], : x.shape[2]]


def _gradients(
    tile: int, dtype: DTypeLike, operands: tuple[jax.Array, jax.Array], slope: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """Only `x` is kept for this, and not its larger transform, which is made again band by band."""
    x, kernel = operands
    bands = _Bands(x.shape, tile)
    padded, padded_slope = bands.pad(x, 1), bands.pad(slope, 0)

    def band(top: jax.Array) -> jax.Array:
        tiles = bands.input_tiles(padded, top), bands.slope_tiles(padded_slope, top)
        return products.outer_sum(*tiles, dtype)

    if bands.count > 1:
        zeros = jnp.zeros(kernel.shape)
        of_kernel, _ = lax.scan(lambda total, top: (total + band(top), None), zeros, bands.tops)
    else:
        of_kernel = band(bands.tops[0])
    # Turning the maps by half a turn stands for turning the kernel, which is already transformed.
    of_x = convolve(slope[:, ::-1, ::-1], kernel.mT, tile, dtype)[:, ::-1, ::-1]
    return of_x.astype(x.dtype), of_kernel.astype(kernel.dtype)


convolve.defvjp(lambda x, kernel, *rest: (convolve(x, kernel, *rest), (x, kernel)), _gradients)


class _Bands:
    """Cuts maps into `count` bands of `rows` × `cols` tiles.

    A band's transformed tiles are [(tile + 2)², batch · rows · cols, channels].
    """

    def __init__(self, shape: tuple[int, ...], tile: int) -> None:
        self.batch, self.tile = shape[0], tile
        rows, self.cols = -(-shape[1] // tile), -(-shape[2] // tile)
        self.count = -(-rows // max(1, BAND_TILES // (self.batch * self.cols)))
        self.rows = -(-rows // self.count)
        self.tops = self.rows * tile * jnp.arange(self.count)
        self.inputs, _, self.outputs = _matrices(tile)

    def pad(self, x: jax.Array, margin: int) -> jax.Array:
        """`margin` zeros above and to the left, and up to `margin` spare tiles on the far sides."""
        height, width = (self.tile * (n + margin) for n in (self.count * self.rows, self.cols))
        below, right = height - margin - x.shape[1], width - margin - x.shape[2]
        return jnp.pad(x.astype(jnp.float32), [(0, 0), (margin, below), (margin, right), (0, 0)])

    def input_tiles(self, padded: jax.Array, top: jax.Array) -> jax.Array:
        x = lax.dynamic_slice_in_dim(padded, top, (self.rows + 1) * self.tile, axis=1)
        return self._transform(self.inputs, x)

    def slope_tiles(self, padded: jax.Array, top: jax.Array) -> jax.Array:
        slope = lax.dynamic_slice_in_dim(padded, top, self.rows * self.tile, axis=1)
        return self._transform(self.outputs.T, slope)

    def from_tiles(self, y: jax.Array) -> jax.Array:
        span = self.tile + 2
        y = y.reshape(span, span, self.batch, self.rows, self.cols, -1)
        y = _combine(self.outputs, list(y)).swapaxes(0, 1)
        y = _combine(self.outputs, list(y)).transpose(2, 3, 0, 4, 1, 5)
        return y.reshape(self.batch, self.rows * self.tile, self.cols * self.tile, -1)

    def _transform(self, matrix: np.ndarray, x: jax.Array) -> jax.Array:
        tile = self.tile
        for axis, count in ((1, self.rows), (3, self.cols)):
            x = x.reshape(*x.shape[:axis], -1, tile, *x.shape[axis + 1 :])
            parts = [lax.index_in_dim(x, i, axis + 1, keepdims=False) for i in range(tile)]
            taps = [
                lax.slice_in_dim(parts[i % tile], i // tile, i // tile + count, axis=axis)
                for i in range(matrix.shape[1])
            ]
            x = _combine(matrix, taps)
        return x.reshape(len(matrix) ** 2, -1, x.shape[-1])
