"""Ordinal entropy (Zhang et al., ICLR 2023): features should lie as far apart as their labels."""

import jax
import jax.numpy as jnp

from octaflow_jax.tasks.flow_scores import MAX_SPEED

BINS = 66
STRIDE = 4


def ordinal_entropy(features: jax.Array, label: jax.Array, valid: jax.Array) -> jax.Array:
    """Tightness less diversity, for one image's features [h, w, C] and speeds [H, W]."""
    step = STRIDE * label.shape[0] // features.shape[0]
    label, valid = label[::step, ::step].ravel(), valid[::step, ::step].ravel()
    features = features[::STRIDE, ::STRIDE].reshape(label.size, -1).astype(jnp.float32)

    bins = jnp.minimum(label * (BINS / MAX_SPEED), BINS - 1).astype(jnp.int32)
    sizes = jax.ops.segment_sum(valid.astype(jnp.float32), bins, BINS)
    totals = jax.ops.segment_sum(features * valid[:, None], bins, BINS)
    centres = _unit(totals / jnp.maximum(sizes, 1)[:, None])
    tightness = _mean(_length(_unit(features) - centres[bins]), valid)

    index = jnp.arange(BINS)
    pairs = (sizes[:, None] > 0) & (sizes > 0) & (index[:, None] < index)
    gaps = (index - index[:, None]) * pairs
    weights = gaps / jnp.maximum(gaps.max(), 1)
    return tightness - _mean(_length(centres[:, None] - centres) * weights, pairs)


def _length(vectors: jax.Array) -> jax.Array:
    return jnp.sqrt((vectors**2).sum(-1) + 1e-12)


def _unit(vectors: jax.Array) -> jax.Array:
    return vectors / _length(vectors)[..., None]


def _mean(values: jax.Array, where: jax.Array) -> jax.Array:
    return (values * where).sum() / jnp.maximum(where.sum(), 1)
