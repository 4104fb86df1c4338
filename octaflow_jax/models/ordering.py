"""Keeps the CPU's backward pass from holding every layer's slope to its end."""

from typing import Any

import jax
import jax.numpy as jnp

from octaflow_jax.models import products


def in_turn(x: jax.Array, weights: Any) -> tuple[jax.Array, Any]:
    """Both unchanged. The gradient of `weights` is finished before that of `x` is passed on.

    Only the optimizer reads the weights' gradients, so XLA's CPU back end leaves them for last,
    with all that they need. It drops barriers before it schedules, but it keeps a product with 0.
    """
    return _in_turn(x, weights) if products.on_cpu() else (x, weights)


def _waiting(_: None, slopes: tuple[jax.Array, Any]) -> tuple[jax.Array, Any]:
    of_x, of_weights = slopes
    zero = 0 * sum(slope.ravel()[0] for slope in jax.tree.leaves(of_weights))
    return of_x + jnp.asarray(zero, of_x.dtype), of_weights


_in_turn = jax.custom_vjp(lambda x, weights: (x, weights))
_in_turn.defvjp(lambda x, weights: ((x, weights), None), _waiting)
