"""Changes of resolution for feature maps [B, H, W, C]."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax


def enlarge(x: jax.Array, factor: int) -> jax.Array:
    """Bilinear enlargement by a whole factor, with half-pixel centres.

    Unlike `jax.image.resize`, which multiplies by dense matrices, its cost is linear in the pixels.
    """
    offset = ((np.arange(factor) + 0.5) / factor - 0.5).astype(x.dtype)
    for axis in (2, 1):
        size, shape = x.shape[axis], x.shape
        first, last = (lax.index_in_dim(x, i, axis) for i in (0, size - 1))
        padded = jnp.expand_dims(jnp.concatenate([first, x, last], axis), axis + 1)
        before, here, after = (lax.slice_in_dim(padded, i, i + size, axis=axis) for i in range(3))
        t = offset.reshape(-1, *[1] * (3 - axis))
        x = jnp.where(t < 0, before, after) * abs(t) + here * (1 - abs(t))
        x = x.reshape(*shape[:axis], size * factor, *shape[axis + 1 :])
    return x


def shuffle(x: jax.Array) -> jax.Array:
    """Pixel shuffle: channel 4c + 2·dy + dx goes to channel c at offset (dy, dx)."""
    batch, height, width, _ = x.shape
    x = x.reshape(batch, height, width, -1, 2, 2).transpose(0, 1, 4, 2, 5, 3)
    return x.reshape(batch, 2 * height, 2 * width, -1)


def unshuffle(x: jax.Array) -> jax.Array:
    """The inverse of `shuffle`."""
    batch, height, width, _ = x.shape
    x = x.reshape(batch, height // 2, 2, width // 2, 2, -1).transpose(0, 1, 3, 5, 2, 4)
    return x.reshape(batch, height // 2, width // 2, -1)


def patches(x: jax.Array, size: int) -> jax.Array:
    """Joins each size×size patch along the channels, ordered by column, row and channel."""
    batch, height, width, channels = x.shape
    x = x.reshape(batch, height // size, size, width // size, size, channels)
    return x.transpose(0, 1, 3, 4, 2, 5).reshape(batch, height // size, width // size, -1)
