"""The transformer block that the encoder, the fusion and the decoder all use."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import DTypeLike

from octaflow_jax.models.layers import DENSE, Dense, LayerNorm
from octaflow_jax.models.ordering import in_turn
from octaflow_jax.models.products import on_cpu
from octaflow_jax.models.windows import HEAD_WIDTH, Windows, attend

_KEEP_DENSE = jax.checkpoint_policies.save_only_these_names(DENSE)


def gelu(x: jax.Array) -> jax.Array:
    """The exact form, by `erf`, which XLA evaluates faster than the `erfc` of `jax.nn.gelu`."""
    wide = x.astype(jnp.float32)
    return (0.5 * wide * (1 + lax.erf(wide * 0.5**0.5))).astype(x.dtype)


class WindowAttention(nn.Module):
    """Attention of `x` within windows, over `values` if given and else over a projection of `x`."""

    window: int
    shift: int
    dtype: DTypeLike

    @nn.compact
    def __call__(self, x: jax.Array, values: jax.Array | None) -> jax.Array:
        _, height, width, channels = x.shape
        windows = Windows(height, width, self.window, self.shift)
        heads = channels // HEAD_WIDTH

        def project(name: str) -> jax.Array:
            # Padded tokens take part as the bias alone, so only real ones need the product.
            y = windows.split(Dense(channels, use_bias=False, dtype=self.dtype, name=name)(x))
            y, bias = in_turn(y, self.param(f"{name}_bias", nn.initializers.zeros, (channels,)))
            return y + bias.reshape(heads, 1, HEAD_WIDTH).astype(y.dtype)

        shape = ((2 * self.window - 1) ** 2, heads)
        x, table = in_turn(x, self.param("position_bias", nn.initializers.normal(0.02), shape))
        values = project("value") if values is None else windows.split(values)
        y = attend(project("query"), project("key"), values, windows.bias(table), self.dtype)
        return Dense(channels, dtype=self.dtype, name="out")(windows.join(y))


class WindowBlock(nn.Module):
    """Window attention and a perceptron, each on a residual branch.

    Attributes:
        drop_path: The chance that an example skips a branch, where `keys` [B] are given.
    """

    window: int
    shifted: bool
    drop_path: float = 0.0
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(
        self, x: jax.Array, values: jax.Array | None = None, keys: jax.Array | None = None
    ) -> jax.Array:
        kept = jnp.ones((2, 1, 1, 1, 1))
        if keys is not None and self.drop_path:
            draws = jax.vmap(lambda key: jax.random.uniform(key, (2, 1, 1, 1)), out_axes=1)(keys)
            kept = (draws >= self.drop_path) / (1 - self.drop_path)
        shift = self.window // 2 if self.shifted else 0
        attention = WindowAttention(self.window, shift, self.dtype, name="attention")
        x = x + kept[0] * attention(LayerNorm(name="attention_norm")(x), values)
        y = Dense(4 * x.shape[-1], dtype=self.dtype, name="expand")(LayerNorm(name="mlp_norm")(x))
        return x + kept[1] * Dense(x.shape[-1], dtype=self.dtype, name="contract")(gelu(y))


def block_class(remat: bool) -> type[WindowBlock]:
    """With `remat`, the backward pass recomputes the whole block.

    On the CPU it always recomputes what lies between the dense layers. That halves the block's
    memory, and costs less than the system takes to hand that memory out again at every step.
    """
    if remat:
        return nn.remat(WindowBlock)
    return nn.remat(WindowBlock, policy=_KEEP_DENSE) if on_cpu() else WindowBlock
