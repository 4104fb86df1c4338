"""Matrix products and convolutions, each in the form that its back end runs fastest."""

import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import DTypeLike

_RUN_ROWS = 2048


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


def outer_sum(a: jax.Array, b: jax.Array, dtype: DTypeLike) -> jax.Array:
    """`a.mT @ b` for `a` [..., N, I] and `b` [..., N, O], on the CPU.

    XLA's fast kernels take no transposed left operand, so the narrower one is transposed in memory,
    in runs of rows that stay in the cache. The barriers keep XLA from undoing that.
    """
    if a.shape[-1] > b.shape[-1]:
        return lax.optimization_barrier(outer_sum(b, a, dtype)).mT
    count = a.shape[-2]
    runs = next(n for n in range(-(-count // _RUN_ROWS), 0, -1) if count % n == 0)
    a, b = (x.reshape(*x.shape[:-2], runs, -1, x.shape[-1]) for x in (a, b))
    return _matmul(lax.optimization_barrier(a.astype(dtype).mT), b, dtype).sum(-3)


def _matmul_gradients(
    dtype: DTypeLike, operands: tuple[jax.Array, jax.Array], slope: jax.Array
) -> tuple[jax.Array, jax.Array]:
    x, kernel = operands
    of_x = _matmul(slope, kernel.mT, dtype)
    return of_x.astype(x.dtype), outer_sum(x, slope, dtype).astype(kernel.dtype)


_cpu_matmul = jax.custom_vjp(_matmul, nondiff_argnums=(2,))
_cpu_matmul.defvjp(
    lambda x, kernel, dtype: (_matmul(x, kernel, dtype), (x, kernel)), _matmul_gradients
)


def convolve(x: jax.Array, kernel: jax.Array, dtype: DTypeLike, stride: int = 1) -> jax.Array:
    """Applies `kernel` [k, k, in, out], k odd, with k // 2 zeros on every side."""
    if not on_cpu():
        return _convolve(x.astype(dtype), kernel.astype(dtype), stride)
    x = x.astype(jnp.float32)  # It has no bfloat16 convolution.
    return _cpu_convolve(x, kernel) if stride == 1 else _convolve(x, kernel, stride)


def _convolve(x: jax.Array, kernel: jax.Array, stride: int = 1) -> jax.Array:
    margin = len(kernel) // 2
    return lax.conv_general_dilated(
        x,
        kernel,
        (stride, stride),
        [(margin, margin)] * 2,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        precision=lax.Precision.HIGHEST if x.dtype == jnp.float32 else None,
    )


def _convolve_gradients(
    operands: tuple[jax.Array, jax.Array], slope: jax.Array
) -> tuple[jax.Array, jax.Array]:
    """The kernel's is one product: the slope at each row tap by the input at each column tap."""
    x, kernel = operands
    size, _, inputs, outputs = kernel.shape

    def taps(t: jax.Array, axis: int) -> jax.Array:
        padded = jnp.pad(t, [(size // 2,) * 2 if i == axis else (0, 0) for i in range(4)])
        shifted = [lax.slice_in_dim(padded, i, i + t.shape[axis], axis=axis) for i in range(size)]
        return jnp.concatenate(shifted, -1).reshape(-1, size * t.shape[-1])

    pairs = outer_sum(taps(slope, 1), taps(x, 2), jnp.float32).reshape(size, outputs, size, inputs)
    return _convolve(slope, kernel[::-1, ::-1].mT), pairs[::-1].transpose(0, 2, 3, 1)


_cpu_convolve = jax.custom_vjp(lambda x, kernel: _convolve(x, kernel))
_cpu_convolve.defvjp(lambda x, kernel: (_convolve(x, kernel), (x, kernel)), _convolve_gradients)
