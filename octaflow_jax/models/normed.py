"""Convolution with batch normalisation, and the pooling of the residual networks built from it."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from octaflow_jax.models.layers import Conv
from octaflow_jax.models.network import DEVICE_AXIS

FAN_IN = nn.initializers.variance_scaling(1 / 3, "fan_in", "uniform")
"""Uniform in ±1/√fan-in."""

FAN_OUT = nn.initializers.variance_scaling(2, "fan_out", "normal")
"""The start of ResNet and ResNeSt stages."""


def batch_norm(x: jax.Array, train: bool, name: str = "norm") -> jax.Array:
    """Normalises over every axis but the last and, in training, over all devices."""
    return nn.BatchNorm(
        use_running_average=not train,
        momentum=0.9,
        epsilon=1e-5,
        dtype=x.dtype,
        axis_name=DEVICE_AXIS if train else None,
        use_fast_variance=x.ndim > 2,  # The one-pass formula cancels badly on a few values.
        name=name,
    )(x)


def max_pool(x: jax.Array) -> jax.Array:
    return nn.max_pool(x, (3, 3), (2, 2), [(1, 1), (1, 1)])


class NormedConv(nn.Module):
    """A convolution, batch normalisation and, unless `relu` is off, a ReLU.

    Groups are separate ordinary convolutions, which a CPU runs faster than one grouped one.
    """

    features: int
    size: int = 3
    stride: int = 1
    groups: int = 1
    use_bias: bool = False
    relu: bool = True
    kernel_init: nn.initializers.Initializer = FAN_IN
    train: bool = False
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        groups = [
            Conv(
                self.features // self.groups,
                self.size,
                self.stride,
                use_bias=self.use_bias,
                dtype=self.dtype,
                kernel_init=self.kernel_init,
                name=f"conv{i}" if self.groups > 1 else "conv",
            )(part)
            for i, part in enumerate(jnp.split(x, self.groups, -1))
        ]
        x = batch_norm(jnp.concatenate(groups, -1), self.train)
        return nn.relu(x) if self.relu else x
