"""Classification of the large vessels into arteries and veins."""

import dataclasses
from typing import ClassVar

import jax
import jax.numpy as jnp

from octaflow_jax.tasks import other_devices
from octaflow_jax.tasks.masks import to_masks
from octaflow_jax.tasks.segmentation import Segmentation
from octaflow_jax.tasks.task import Arrays, Example


@dataclasses.dataclass(frozen=True)
class ArteryVein(Segmentation):
    """Adds `class_accuracy`: of the vessel pixels that are found, the share in the right class.

    Attributes:
        varied: The chance of each strong augmentation; see `other_devices.vary`.
    """

    name: ClassVar[str] = "artery_vein"

    heads: tuple[str, ...] = ("arteries", "veins")
    dice_weight: float = 0.5
    varied: float = 0.5

    def augment(self, key: jax.Array, arrays: Arrays) -> Arrays:
        return other_devices.vary(key, arrays, self.heads, self.varied)

    def scores(self, maps: Arrays, arrays: Arrays) -> Arrays:
        scores = super().scores(maps, arrays)
        return scores | {"dice": jnp.nanmean(jnp.stack(list(scores.values())))}

    def report(self, maps: Arrays, example: Example) -> dict[str, float]:
        report = super().report(maps, example)
        if "arteries" in example and "veins" in example:
            masks = to_masks(maps, example["valid"], self.threshold)
            found = (masks["arteries"] | masks["veins"]) & (example["arteries"] ^ example["veins"])
            if found.any():
                right = masks["arteries"] == example["arteries"]
                report["class_accuracy"] = float(right[found].mean())
            report["dice"] = (report["arteries_dice"] + report["veins_dice"]) / 2
        return report
