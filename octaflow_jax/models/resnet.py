"""The stages of a ResNet (He et al., CVPR 2016), without its first convolution."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from octaflow_jax.models.normed import FAN_OUT, NormedConv, max_pool


class Bottleneck(nn.Module):
    """A residual block with 4·`width` channels out, whose 3×3 convolution carries the stride."""

    width: int
    stride: int = 1
    train: bool = False
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        conv = functools.partial(
            NormedConv, kernel_init=FAN_OUT, train=self.train, dtype=self.dtype
        )
        y = conv(self.width, 1, name="reduce")(x)
        y = conv(self.width, 3, self.stride, name="spatial")(y)
        y = conv(4 * self.width, 1, relu=False, name="expand")(y)
        if x.shape[-1] != y.shape[-1]:
            x = conv(4 * self.width, 1, self.stride, relu=False, name="shortcut")(x)
        return nn.relu(x + y)


class ResNet(nn.Module):
    """Returns four levels, at 1/2 to 1/16 of the size. The defaults are ResNet-50."""

    width: int = 64
    depths: tuple[int, ...] = (3, 4, 6, 3)
    train: bool = False
    dtype: DTypeLike = jnp.float32
    remat: bool = False

    @nn.compact
    def __call__(self, x: jax.Array) -> list[jax.Array]:
        block = nn.remat(Bottleneck) if self.remat else Bottleneck
        x, levels = max_pool(x), []
        for stage, depth in enumerate(self.depths):
            for i in range(depth):
                stride, name = 2 if stage > 0 and i == 0 else 1, f"stage{stage}_{i}"
                x = block(self.width << stage, stride, self.train, self.dtype, name=name)(x)
            levels.append(x)
        return levels
