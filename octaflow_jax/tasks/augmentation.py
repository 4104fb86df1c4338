"""Random changes to one example, on the device. Maps are [H, W] or [H, W, C]."""

import jax
import jax.numpy as jnp
from jax.scipy.ndimage import map_coordinates
from jax.typing import ArrayLike

from octaflow_jax.tasks.task import Arrays


def rotation(degrees: ArrayLike) -> jax.Array:
    """The matrix for `warp` that turns an example anticlockwise."""
    cos, sin = jnp.cos(jnp.radians(degrees)), jnp.sin(jnp.radians(degrees))
    return jnp.array([[cos, sin], [-sin, cos]])


def warp(
    arrays: Arrays,
    matrix: jax.Array,
    shift: ArrayLike = 0.0,
    shape: tuple[int, int] | None = None,
    smooth: tuple[str, ...] = ("image",),
    image_edge: str = "constant",
) -> Arrays:
    """Resamples every map: the pixel at offset x from the centre reads matrix·x + shift.

    Args:
        arrays: One example. Arrays of under two axes pass through.
        matrix: [2, 2], on (row, column).
        shift: In pixels, on (row, column).
        shape: The size of the result, if it is not that of the example.
        smooth: The maps that are read bilinearly, as float32. The others keep their values and
            type, by nearest neighbour.
        image_edge: What the image is outside the example: `constant` (zero) or `reflect`. The
            other maps, `valid` among them, are zero there.
    """
    source = arrays["image"].shape[:2]
    rows, columns = shape or source
    down = jnp.arange(rows)[:, None] - (rows - 1) / 2
    across = jnp.arange(columns) - (columns - 1) / 2
    centre = (jnp.array(source) - 1) / 2 + shift
    places = [matrix[i, 0] * down + matrix[i, 1] * across + centre[i] for i in range(2)]

    def resample(name: str, values: jax.Array) -> jax.Array:
        if values.ndim == 3:
            return jax.vmap(lambda channel: resample(name, channel), 2, 2)(values)
        edge = image_edge if name == "image" else "constant"
        result = map_coordinates(values.astype(jnp.float32), places, int(name in smooth), edge)
        return result if name in smooth else result.astype(values.dtype)

    return {k: resample(k, v) if jnp.ndim(v) >= 2 else v for k, v in arrays.items()}


def flip(key: jax.Array, arrays: Arrays, axis: int) -> Arrays:
    """Mirrors every map along `axis` (0 for rows, 1 for columns) with probability ½."""
    chosen = jax.random.bernoulli(key)
    return {
        k: jnp.where(chosen, jnp.flip(v, axis), v) if jnp.ndim(v) >= 2 else v
        for k, v in arrays.items()
    }


def vary_intensity(key: jax.Array, image: jax.Array, strength: ArrayLike = 1.0) -> jax.Array:
    """Another device's rendering of an image in 0…255.

    At strength 1: gamma within ×1.5, gain within ×1.3, the black level within ±20, illumination
    that varies by up to ×1.3 across the image, and noise of deviation up to 8.
    """
    draw_key, noise_key = jax.random.split(key)
    gamma, gain, black, down, across, noise = strength * jax.random.uniform(
        draw_key, [6], minval=-1
    )
    rows, columns = (jnp.linspace(-0.5, 0.5, side) for side in image.shape[:2])
    light = 1.3 ** (gain + down * rows[:, None] + across * columns)
    light = light.reshape(light.shape + (1,) * (image.ndim - 2))
    varied = 255 * (jnp.maximum(image, 0) / 255) ** (1.5**gamma) * light + 20 * black
    varied += 8 * jnp.maximum(noise, 0) * jax.random.normal(noise_key, image.shape)
    return jnp.clip(varied, 0, 255)
