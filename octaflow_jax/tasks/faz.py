"""Segmentation of the foveal avascular zone. The defaults are the published recipe."""

import dataclasses
from typing import ClassVar

import jax
import jax.numpy as jnp

from octaflow_jax.tasks import augmentation
from octaflow_jax.tasks.segmentation import Segmentation
from octaflow_jax.tasks.task import Arrays


@dataclasses.dataclass(frozen=True)
class Faz(Segmentation):
    """Cross-entropy, on scans varied in gamma, angle, mirroring and place.

    Attributes:
        gamma: The range of the exponent that is applied to the image.
        rotation: The largest rotation, in whole degrees.
        shift: The largest shift along each axis, in pixels.
    """

    name: ClassVar[str] = "faz"

    heads: tuple[str, ...] = ("faz",)
    gamma: tuple[float, float] = (0.7, 1.9)
    rotation: int = 10
    shift: int = 10

    def augment(self, key: jax.Array, arrays: Arrays) -> Arrays:
        keys = jax.random.split(key, 5)
        gamma = jax.random.uniform(keys[0], minval=self.gamma[0], maxval=self.gamma[1])
        degrees = jax.random.randint(keys[1], (), -self.rotation, self.rotation + 1)
        shift = jax.random.randint(keys[2], (2,), -self.shift, self.shift + 1)
        arrays = arrays | {"image": 255 * (jnp.float32(arrays["image"]) / 255) ** gamma}
        arrays = augmentation.warp(arrays, augmentation.rotation(degrees), shift, smooth=())
        return augmentation.flip(keys[3], augmentation.flip(keys[4], arrays, 0), 1)
