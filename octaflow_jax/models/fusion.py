"""Adaptive Window Fusion (Cheng et al., CVPR 2025)."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from octaflow_jax.models.crf import CRF
from octaflow_jax.models.layers import Conv
from octaflow_jax.models.resizing import enlarge


class AdaptiveWindowFusion(nn.Module):
    """CRF units with windows 2·branches + 1, …, 5, 3, weighed pixel by pixel by a linear gate.

    Returns the fused map with `features` channels, and the gate [B, H, W, branches].
    """

    width: int
    features: int
    branches: int = 3
    dtype: DTypeLike = jnp.float32
    remat: bool = False

    @nn.compact
    def __call__(self, x: jax.Array) -> tuple[jax.Array, jax.Array]:
        gate = Conv(self.branches, size=1, name="gate")(x)
        fused = sum(
            gate[..., i, None] * CRF(self.width, w, self.dtype, self.remat, name=f"window{w}")(x, x)
            for i, w in enumerate(range(2 * self.branches + 1, 1, -2))
        )
        return Conv(self.features, dtype=self.dtype, name="out")(jnp.asarray(fused)), gate


def adaptive_weight(gate: jax.Array, factor: int) -> jax.Array:
    """The paper's weight map [B, H, W]: the gate's largest magnitude, at the image's size."""
    return enlarge(jnp.abs(gate).max(-1, keepdims=True), factor)[..., 0]
