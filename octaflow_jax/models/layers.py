"""The layers with weights that all networks are built from."""

from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.ad_checkpoint import checkpoint_name
from jax.typing import DTypeLike

from octaflow_jax.models import products, winograd
from octaflow_jax.models.ordering import in_turn

DENSE = "dense"
"""What a recomputation policy calls the products of `Dense`."""

DERIVED = "derived"
"""The collection of arrays that depend on the weights alone. A predictor computes them once, by
applying the network with this collection mutable; without it they are computed at every call."""


def derived(module: nn.Module, name: str, compute: Callable[[], jax.Array]) -> jax.Array:
    """`compute()`, kept in the `DERIVED` collection where the caller has one."""
    storing = module.is_mutable_collection(DERIVED) and not module.is_initializing()
    if storing or module.has_variable(DERIVED, name):
        return module.variable(DERIVED, name, compute).value
    return compute()


def rounded(module: nn.Module, kernel: jax.Array, dtype: DTypeLike) -> jax.Array:
    """`kernel` in `dtype`, rounded once for all predictions."""
    if kernel.dtype == dtype:
        return kernel
    return derived(module, "rounded", lambda: kernel.astype(dtype))


class LayerNorm(nn.Module):
    """Over the last axis, in float32."""

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        scale = self.param("scale", nn.initializers.ones, x.shape[-1:])
        bias = self.param("bias", nn.initializers.zeros, x.shape[-1:])
        x, (scale, bias) = in_turn(x.astype(jnp.float32), (scale, bias))
        return jax.nn.standardize(x, epsilon=1e-5) * scale + bias


def _biased(module: "Dense | Conv", y: jax.Array) -> jax.Array:
    if not module.use_bias:
        return y
    y, bias = in_turn(y, module.param("bias", module.bias_init, (module.features,)))
    return y + bias.astype(y.dtype)


class Dense(nn.Module):
    """A linear map of the last axis."""

    features: int
    use_bias: bool = True
    dtype: DTypeLike = jnp.float32
    kernel_init: nn.initializers.Initializer = nn.initializers.normal(0.02)
    bias_init: nn.initializers.Initializer = nn.initializers.zeros

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        kernel = self.param("kernel", self.kernel_init, (x.shape[-1], self.features))
        x, kernel = in_turn(x, kernel)
        y = products.matmul(x, rounded(self, kernel, self.dtype), self.dtype)
        return _biased(self, checkpoint_name(y, DENSE))


class Conv(nn.Module):
    """A convolution of odd `size`, with size // 2 zeros on every side."""

    features: int
    size: int = 3
    stride: int = 1
    use_bias: bool = True
    dtype: DTypeLike = jnp.float32
    kernel_init: nn.initializers.Initializer = nn.initializers.variance_scaling(
        1 / 3, "fan_in", "uniform"
    )
    bias_init: nn.initializers.Initializer = nn.initializers.zeros

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        shape = (self.size, self.size, x.shape[-1], self.features)
        x, kernel = in_turn(x, self.param("kernel", self.kernel_init, shape))
        return _biased(self, self.convolve(x, kernel))

    @nn.nowrap
    def convolve(self, x: jax.Array, kernel: jax.Array) -> jax.Array:
        if self.size == 1:
            x, matrix = x[:, :: self.stride, :: self.stride], kernel[0, 0]
            return products.matmul(x, rounded(self, matrix, self.dtype), self.dtype)
        plain = (self.size, self.stride) == (3, 1)
        if not (plain and products.on_cpu() and winograd.pays(x.shape, self.features)):
            return products.convolve(x, kernel, self.dtype, self.stride)
        # The widest layers act on the smallest maps, where reading the kernel is the cost, so they
        # take the small tile. The large one is too inexact for bfloat16.
        tile, dtype = (2, self.dtype) if kernel[0, 0].size >= 512 * 1024 else (4, jnp.float32)
        transformed = derived(
            self, "winograd", lambda: winograd.transform_kernel(kernel, tile).astype(dtype)
        )
        return winograd.convolve(x, transformed, tile, dtype)
