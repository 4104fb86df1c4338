"""Vessel segmentation by OCTA-Net. The defaults are the published loss and augmentation."""

import dataclasses
from typing import ClassVar

import jax
import numpy as np

from octaflow_jax.tasks import augmentation
from octaflow_jax.tasks.segmentation import Segmentation
from octaflow_jax.tasks.task import Arrays, Example


@dataclasses.dataclass(frozen=True)
class Vessels(Segmentation):
    """A pixel's error is the squared difference here.

    The coarse stage learns the `thick` and `thin` labels. Where a data set lacks them, they are the
    mask and its skeleton. The fine stage, or a coarse one with a single branch, learns the mask.

    Attributes:
        rotation: The largest rotation, in whole degrees.
    """

    name: ClassVar[str] = "vessels"

    heads: tuple[str, ...] = ("vessels",)
    rotation: int = 10

    def labels(self, example: Example) -> Arrays:
        from skimage.morphology import skeletonize

        mask = example[self.heads[0]]
        thin = example["thin"] if "thin" in example else skeletonize(mask)
        labels = {self.heads[0]: mask, "thick": example.get("thick", mask), "thin": thin}
        return {name: label.astype(np.int8) for name, label in labels.items()}

    def augment(self, key: jax.Array, arrays: Arrays) -> Arrays:
        degrees = jax.random.randint(key, (), -self.rotation, self.rotation + 1)
        return augmentation.warp(arrays, augmentation.rotation(degrees), smooth=())

    def loss_sums(self, outputs: Arrays, batch: Arrays) -> Arrays:
        head = self.heads[0]
        branches = "centreline" in outputs and "refined" not in outputs
        targets = {"pixel": "thick", "centreline": "thin"} if branches else {head: head}
        sums: Arrays = {}
        for name, target in targets.items():
            probability, label = outputs[name], batch[target]
            sums |= self.term_sums(
                name, (probability - label) ** 2, probability, label, batch, head
            )
        return sums
