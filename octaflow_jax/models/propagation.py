"""OCTA-Net's fine stage: each pixel becomes a learned mix of its neighbours."""

import functools
import math

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from octaflow_jax.models.layers import Conv
from octaflow_jax.models.normed import NormedConv


def propagate(values: jax.Array, weights: jax.Array) -> jax.Array:
    """Sums each m×m neighbourhood of `values` [B, H, W] by `weights` [B, H, W, m²], row by row."""
    side, (height, width) = math.isqrt(weights.shape[-1]), values.shape[1:]
    padded = jnp.pad(values, [(0, 0)] + [(side // 2, side // 2)] * 2)
    shifted = [padded[:, y : y + height, x : x + width] for y in range(side) for x in range(side)]
    return (weights * jnp.stack(shifted, -1)).sum(-1)


class Refinement(nn.Module):
    """The larger of the pixel and centreline maps, each propagated by weights of its own.

    The centre starts with most of the weight, so training starts near the coarse result.
    """

    width: int = 64
    neighbourhood: int = 3
    train: bool = False
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, image: jax.Array, pixel: jax.Array, centreline: jax.Array) -> jax.Array:
        taps = self.neighbourhood**2
        start = nn.initializers.normal(0.1)
        conv = functools.partial(NormedConv, kernel_init=start, train=self.train, dtype=self.dtype)
        x = conv(self.width, name="first")(jnp.stack([image, pixel, centreline], -1))
        x = conv(2 * self.width, name="second")(x)
        logits = Conv(
            2 * taps,
            dtype=self.dtype,
            kernel_init=nn.initializers.normal(1e-4),
            bias_init=nn.initializers.constant(4 * (jnp.arange(2 * taps) % taps == taps // 2)),
            name="heads",
        )(x)
        alpha, beta = (nn.softmax(half) for half in jnp.split(logits.astype(jnp.float32), 2, -1))
        return jnp.maximum(propagate(pixel, alpha), propagate(centreline, beta))
