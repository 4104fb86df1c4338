"""Matrix products and convolutions, each in the form that its back end runs fastest."""

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import DTypeLike


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def einsum(subscripts: str, a: jax.Array, b: jax.Array, dtype: DTypeLike) -> jax.Array:
    """A product of operands rounded to `dtype`; float32 means full precision on every back end."""
    if jnp.dtype(dtype) == jnp.float32:
        return jnp.einsum(subscripts, a, b, precision=lax.Precision.HIGHEST)
    result = jnp.float32 if on_cpu() else dtype  # The CPU's bfloat16 kernels write float32.
    return jnp.einsum(subscripts, a.astype(dtype), b.astype(dtype), preferred_element_type=result)


def matmul(x: jax.Array, kernel: jax.Array, dtype: DTypeLike) -> jax.Array:
    """`x` [..., in] times `kernel` [in, out], or a stack [T, N, in] times one of [T, in, out]."""
    rows = x.reshape(*kernel.shape[:-2], -1, x.shape[-1])
    y = (_cpu_matmul if on_cpu() else _matmul)(rows, kernel, jnp.dtype(dtype))
    return y.reshape(*x.shape[:-1], -1)


def _matmul(x: jax.Array, kernel: jax.Array, dtype: DTypeLike) -> jax.Array:
    return einsum("...ni,...io->...no", x, kernel, dtype)


def _cpu_gradients(
    dtype: DTypeLike, operands: tuple[jax.Array, jax.Array], slope: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """XLA's fast CPU kernels take no transposed left operand, so one is transposed in memory."""
    x, kernel = operands
    of_kernel = _matmul(lax.optimization_barrier(x.astype(dtype).mT), slope, dtype)
    return _matmul(slope, kernel.mT, dtype).astype(x.dtype), of_kernel.astype(kernel.dtype)


_cpu_matmul = jax.custom_vjp(_matmul, nondiff_argnums=(2,))
_cpu_matmul.defvjp(
    lambda x, kernel, dtype: (_matmul(x, kernel, dtype), (x, kernel)), _cpu_gradients
)


def convolve(
    x: jax.Array, kernel: jax.Array, dtype: DTypeLike, stride: int = 1, groups: int = 1
) -> jax.Array:
    """Applies `kernel` [k, k, in / groups, out], k odd, with k // 2 zeros on every side."""
    if on_cpu():  # It has no bfloat16 convolution.
        dtype = jnp.float32
    margin = kernel.shape[0] // 2
    return lax.conv_general_dilated(
        x.astype(dtype),
        kernel.astype(dtype),
        (stride, stride),
        [(margin, margin)] * 2,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        feature_group_count=groups,
        precision=lax.Precision.HIGHEST if jnp.dtype(dtype) == jnp.float32 else None,
    )
