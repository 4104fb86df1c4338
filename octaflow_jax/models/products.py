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
    if on_cpu():
        # The CPU's bfloat16 kernels write float32. Naming the algorithm keeps the backward pass
        # on them too, which `preferred_element_type` alone does not.
        algorithm = lax.DotAlgorithmPreset.BF16_BF16_F32
        return jnp.einsum(subscripts, a, b, precision=algorithm, preferred_element_type=jnp.float32)
    return jnp.einsum(subscripts, a.astype(dtype), b.astype(dtype))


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
