"""The neural window CRF unit (Yuan et al., CVPR 2022)."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from octaflow_jax.models.layers import Conv, LayerNorm
from octaflow_jax.models.window_block import block_class


class CRF(nn.Module):
    """Mixes `values` within plain and then shifted windows, by the likeness of the features `x`."""

    width: int
    window: int = 7
    dtype: DTypeLike = jnp.float32
    remat: bool = False

    @nn.compact
    def __call__(self, x: jax.Array, values: jax.Array) -> jax.Array:
        x = Conv(self.width, dtype=self.dtype, name="features")(x)
        values = Conv(self.width, dtype=self.dtype, name="values")(values)
        for i in range(2):
            block = block_class(self.remat)(self.window, i == 1, dtype=self.dtype, name=f"block{i}")
            x = block(x, values)
        return LayerNorm(name="norm")(x)
