"""Split attention and the ResNeSt encoder (Zhang et al., 2020)."""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import DTypeLike

from octaflow_jax.errors import InputError
from octaflow_jax.models.layers import Dense
from octaflow_jax.models.network import DEVICE_AXIS
from octaflow_jax.models.normed import FAN_IN, FAN_OUT, NormedConv, batch_norm, max_pool


class SplitAttention(nn.Module):
    """Two convolved copies of a map, mixed channel by channel by weights that sum to 1."""

    cardinality: int = 1
    use_bias: bool = False
    kernel_init: nn.initializers.Initializer = FAN_IN
    train: bool = False
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        if self.train and len(x) * lax.psum(1, DEVICE_AXIS) == 1:
            raise InputError(
                "split attention normalises one value an image, so it cannot train on a batch "
                "of 1; use --batch_size 2 or more"
            )
        channels, groups = x.shape[-1], self.cardinality

        def dense(name: str, x: jax.Array, features: int) -> list[jax.Array]:
            return [
                Dense(features // groups, kernel_init=self.kernel_init, name=f"{name}{i}")(part)
                for i, part in enumerate(jnp.split(x, groups, -1))
            ]

        both = NormedConv(
            2 * channels,
            groups=2 * groups,
            use_bias=self.use_bias,
            kernel_init=self.kernel_init,
            train=self.train,
            dtype=self.dtype,
            name="split",
        )(x)
        first, second = jnp.split(both, 2, -1)
        summary = sum(jnp.split(both.mean((1, 2), jnp.float32), 2, -1))
        hidden = jnp.concatenate(dense("squeeze", jnp.asarray(summary), max(channels // 2, 32)), -1)
        hidden = nn.relu(batch_norm(hidden, self.train))
        logits = [group.reshape(len(x), 2, -1) for group in dense("excite", hidden, 2 * channels)]
        weights = nn.softmax(jnp.concatenate(logits, -1), 1).astype(both.dtype)[:, :, None, None]
        return weights[:, 0] * first + weights[:, 1] * second


class Bottleneck(nn.Module):
    """A residual block with 4·`width` channels out. It halves the map by average pooling."""

    width: int
    halve: bool = False
    train: bool = False
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        shared: dict[str, Any] = {"kernel_init": FAN_OUT, "train": self.train, "dtype": self.dtype}
        pointwise: Any = functools.partial(NormedConv, size=1, **shared)
        y = pointwise(self.width, name="reduce")(x)
        y = SplitAttention(**shared, name="attention")(y)
        if self.halve:
            y = nn.avg_pool(y, (3, 3), (2, 2), [(1, 1), (1, 1)])
            x = nn.avg_pool(x, (2, 2), (2, 2))
        y = pointwise(4 * self.width, relu=False, name="expand")(y)
        if x.shape[-1] != y.shape[-1]:
            x = pointwise(4 * self.width, relu=False, name="shortcut")(x)
        return nn.relu(x + y)


class ResNeSt(nn.Module):
    """Returns five levels, at 1/2 to 1/32 of the size. The defaults are ResNeSt-50."""

    width: int = 64
    depths: tuple[int, ...] = (3, 4, 6, 3)
    train: bool = False
    dtype: DTypeLike = jnp.float32
    remat: bool = False

    @nn.compact
    def __call__(self, x: jax.Array) -> list[jax.Array]:
        conv = functools.partial(
            NormedConv, kernel_init=FAN_OUT, train=self.train, dtype=self.dtype
        )
        for i, features in enumerate((self.width // 2, self.width // 2, self.width)):
            x = conv(features, stride=1 if i else 2, name=f"stem{i}")(x)
        levels = [x]
        x = max_pool(x)
        block = nn.remat(Bottleneck) if self.remat else Bottleneck
        for stage, depth in enumerate(self.depths):
            if stage:
                x = jnp.pad(x, [(0, 0), (0, x.shape[1] % 2), (0, x.shape[2] % 2), (0, 0)])
            for i in range(depth):
                halve, name = stage > 0 and i == 0, f"stage{stage}_{i}"
                x = block(self.width << stage, halve, self.train, self.dtype, name=name)(x)
            levels.append(x)
        return levels
