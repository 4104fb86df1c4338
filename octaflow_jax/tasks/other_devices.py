"""Makes a retinal scan look as if another device had taken it, at another field size."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from octaflow_jax.tasks import augmentation
from octaflow_jax.tasks.task import Arrays


def vary(
    key: jax.Array, arrays: Arrays, heads: tuple[str, ...], share: ArrayLike, grid: ArrayLike = 1
) -> Arrays:
    """Moves an example and renders it anew, each with the chance `share`; else varies it slightly.

    The labels `heads` become float32: fractions at their edges, and negative where unknown.
    A slight variation shifts by multiples of `grid` pixels.
    """
    keys = jax.random.split(key, 4)
    moved, rendered = jax.random.uniform(keys[0], (2,)) < share
    arrays = _move(keys[1], arrays, heads, moved, grid)
    image = jnp.where(rendered, _render(keys[2], arrays["image"]), arrays["image"])
    strength = jnp.where(rendered, 0.7, 0.15)
    return arrays | {"image": augmentation.vary_intensity(keys[3], image, strength)}


def _move(
    key: jax.Array, arrays: Arrays, heads: tuple[str, ...], far: jax.Array, grid: ArrayLike
) -> Arrays:
    """Turns, mirrors, zooms and shifts if `far`. Otherwise shifts by a few whole pixels.

    That blurs nothing, and keeps the fraction of a pixel by which labels lie off their scans.
    """
    angle, quarter, zoom, aspect, close, mirror, *place = jax.random.uniform(key, (8,), minval=-1)
    size = jnp.array(arrays["image"].shape)
    step = jnp.where(close > 0.7, 0.55, 0.95 * 1.35**zoom)  # Close-ups often miss the fovea.
    degrees = 90 * jnp.round(2 * quarter) + 45 * angle**3
    matrix = augmentation.rotation(degrees) * step * 1.15 ** (aspect * jnp.array([1, -1]))
    matrix *= jnp.array([1, jnp.where(mirror < 0, -1, 1)])
    reach = size * (jnp.maximum(1 - step, 0) / 2 + 0.08)
    near = grid * jnp.round(4 / grid * jnp.stack(place))
    shift = jnp.where(far, jnp.stack(place) * reach, near)
    unknown = {f"{head}_unknown": arrays[head] < 0 for head in heads}
    known = {head: jnp.maximum(arrays[head], 0) for head in heads}
    arrays = augmentation.warp(
        arrays | known | unknown,
        jnp.where(far, matrix, jnp.eye(2)),
        shift,
        smooth=("image", *heads),
        image_edge="reflect",
    )
    for head in heads:
        arrays[head] = jnp.where(arrays.pop(f"{head}_unknown"), -1, arrays[head])
    return arrays


def _render(key: jax.Array, image: jax.Array) -> jax.Array:
    """Changes the sharpness, speckle, illumination, line noise and display window."""
    keys = jax.random.split(key, 5)
    focus, speckle, uneven, flicker, row, step, black, white, gamma, floor = jax.random.uniform(
        keys[0], (10,)
    )
    rows, columns = image.shape
    x = image / 255
    padded = jnp.pad(x, 1, "edge")
    padded = padded[:-2] + 2 * padded[1:-1] + padded[2:]
    blurred = (padded[:, :-2] + 2 * padded[:, 1:-1] + padded[:, 2:]) / 16
    x = jnp.maximum(x + (1.9 * focus - 1.1) * (blurred - x), 0)

    light = jax.image.resize(jax.random.normal(keys[1], (4, 4)), image.shape, "cubic")
    lines = 0.12 * flicker**2 * jax.random.normal(keys[2], (rows, 1))
    lines += 0.7 * (2 * step - 1) ** 5 * (jnp.arange(rows)[:, None] / rows > row)
    grain = 0.3 * speckle**2 * jax.random.normal(keys[3], (rows, columns))
    x *= jnp.exp(0.35 * uneven**2 * light + lines + grain * jnp.maximum(1.1 - x, 0.2))

    mean, spread = x.mean(), x.std() + 1e-3
    low = black * jnp.maximum(mean - 0.7 * spread, 0)
    high = mean + spread * (1.2 + 4.5 * white)
    x = jnp.clip((x - low) / (high - low), 0, 1) ** (1.4 ** (2 * gamma - 1))
    return 255 * (x + 0.2 * floor**4 * (1 - x))
