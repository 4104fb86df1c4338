"""The layers with weights that all networks are built from."""

from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from octaflow_jax.models import products, winograd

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


def layer_norm(name: str) -> nn.Module:
    return nn.LayerNorm(epsilon=1e-5, dtype=jnp.float32, name=name)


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
        y = products.matmul(x, rounded(self, kernel, self.dtype), self.dtype)
        if self.use_bias:
            y += self.param("bias", self.bias_init, (self.features,)).astype(y.dtype)
        return y


class Conv(nn.Module):
    """A convolution of odd `size`, with size // 2 zeros on every side."""

    features: int
    size: int = 3
    stride: int = 1
    groups: int = 1
    use_bias: bool = True
    dtype: DTypeLike = jnp.float32
    kernel_init: nn.initializers.Initializer = nn.initializers.variance_scaling(
        1 / 3, "fan_in", "uniform"
    )
    bias_init: nn.initializers.Initializer = nn.initializers.zeros

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        shape = (self.size, self.size, x.shape[-1] // self.groups, self.features)
        y = self.convolve(x, self.param("kernel", self.kernel_init, shape))
        if self.use_bias:
            y += self.param("bias", self.bias_init, (self.features,)).astype(y.dtype)
        return y

    @nn.nowrap
    def convolve(self, x: jax.Array, kernel: jax.Array) -> jax.Array:
        if self.size == 1 and self.groups == 1:
            x, matrix = x[:, :: self.stride, :: self.stride], kernel[0, 0]
            return products.matmul(x, rounded(self, matrix, self.dtype), self.dtype)
        plain = (self.size, self.stride, self.groups) == (3, 1, 1)
        if not (plain and products.on_cpu() and min(kernel.shape[2:]) >= 96):
            return products.convolve(x, kernel, self.dtype, self.stride, self.groups)
        # The widest layers act on the smallest maps, where reading the kernel is the cost, so they
        # take the small tile. The large one is too inexact for bfloat16.
        tile, dtype = (2, self.dtype) if kernel[0, 0].size >= 512 * 1024 else (4, jnp.float32)
        transformed = derived(
            self, "winograd", lambda: winograd.transform_kernel(kernel, tile).astype(dtype)
        )
        return winograd.convolve(x, transformed, tile, dtype)
