"""Large vessels, all vessels and the FAZ, learned from data sets that each label only some."""

import dataclasses
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from scipy import ndimage

from octaflow_jax.tasks import other_devices
from octaflow_jax.tasks.segmentation import UNKNOWN, Segmentation, resized
from octaflow_jax.tasks.task import Arrays, Example, window


@dataclasses.dataclass(frozen=True)
class Retina(Segmentation):
    """A missing label is filled in where the others imply it, and is otherwise left out.

    Attributes:
        varied: The chance of each strong augmentation; see `other_devices.vary`.
        varied_faz: The same for scans that have only a FAZ label, which are few.
        empty: The chance that an example is replaced by noise, in which there is nothing to find.
        fovea_reach: A scan with no FAZ label has no FAZ further from its centre than this share of
            its side. Use 1 for scans that are not aimed at the fovea.
        generated_weight: The weight of the vessel labels of generated scans, which are known by
            their having artery labels too. Widths then follow the other data sets' labels.
        faz_weight: Of the FAZ's term of the loss.
        centred: The chance that a crop is placed on the FAZ, where a scan has its label.
        even: The chance that a scan with a label of all vessels, unless generated, is cut and
            shifted by even numbers of pixels. Kreitner's scans come from a network that draws odd
            and even pixels differently, which is learned only if they mostly keep their places.
            At 1, the model comes to rely on that, and fails on a scan that is shifted by a pixel.
        retain: Whether the starting model's probabilities stand in for labels that stay unknown.
    """

    name: ClassVar[str] = "retina"
    dice_smoothing: ClassVar[float] = 20.0

    heads: tuple[str, ...] = ("large_vessels", "vessels", "faz")
    scale: tuple[int, int] | None = (304, 320)
    dice_weight: float = 1.0
    varied: float = 0.3
    varied_faz: float = 0.75
    empty: float = 0.01
    fovea_reach: float = 0.27
    generated_weight: float = 0.3
    faz_weight: float = 1.0
    centred: float = 0.0
    even: float = 0.0
    retain: bool = False

    @property
    def retained(self) -> tuple[str, ...]:
        return self.heads if self.retain else ()

    def labels(self, example: Example) -> Arrays:
        shape = example["valid"].shape
        nowhere = np.zeros(shape, bool)
        large, vessels = example.get("large_vessels", nowhere), example.get("vessels")
        avascular = ndimage.binary_erosion(example.get("faz", nowhere), iterations=3)
        rows, columns = np.ogrid[-0.5 : 0.5 : shape[0] * 1j, -0.5 : 0.5 : shape[1] * 1j]
        outlying = np.hypot(rows, columns) > self.fovea_reach
        implied = {  # Where each mask is surely absent, and where it is surely present.
            "large_vessels": (avascular if vessels is None else ~vessels, nowhere),
            "vessels": (avascular, ndimage.binary_erosion(large)),
            "faz": (outlying | (large if vessels is None else vessels), nowhere),
        }
        partial = {head: np.select(implied[head], (0, 1), UNKNOWN) for head in self.heads}
        return {k: v.astype(np.int8) for k, v in partial.items()} | super().labels(example)

    def prepare(self, example: Example) -> Arrays:
        arrays = super().prepare(example)
        plentiful = "vessels" in example or "large_vessels" in example
        for head in {"large_vessels", "vessels"} & set(self.heads):
            if "arteries" in example or head not in example:
                arrays[f"{head}_weight"] = np.float32(self.generated_weight)
        for head in self.retained:
            label = arrays[head] = arrays[head].astype(np.float16)
            if (own := example.get(f"own_{head}")) is not None:
                np.copyto(label, resized(own, label.shape).clip(0, 1), where=label == UNKNOWN)
        even = self.even and "vessels" in example and "arteries" not in example
        return arrays | {
            "varied": np.float32(self.varied if plentiful else self.varied_faz),
            "grid": np.int32(2 if even else 1),
        }

    def cut(self, arrays: Arrays, rng: np.random.Generator) -> Arrays:
        faz = np.nonzero(arrays["faz"] > 0) if self.centred else ((),)
        room = np.maximum(np.subtract(arrays["valid"].shape, self.crop), 0)
        if len(faz[0]) and rng.random() < self.centred:
            corner = np.mean(faz, 1) - np.multiply(self.crop, rng.uniform(0.35, 0.65, 2))
        else:
            corner = rng.integers(room + 1)
        grid = np.int32(2 if arrays["grid"] > 1 and rng.random() < self.even else 1)
        top, left = np.clip(corner, 0, room).astype(int) // grid * grid
        return window(arrays | {"grid": grid}, (top, left), self.crop)

    def loss(self, sums: Arrays) -> Arrays:
        terms = super().loss(sums)
        return terms | {"faz": self.faz_weight * terms["faz"]}

    def augment(self, key: jax.Array, arrays: Arrays) -> Arrays:
        keys = jax.random.split(key, 3)
        arrays = other_devices.vary(keys[0], arrays, self.heads, arrays["varied"], arrays["grid"])
        chance, level, spread = jax.random.uniform(keys[1], (3,))
        noise = 200 * level**3 + 14 * spread * jax.random.normal(keys[2], arrays["image"].shape)
        empty = {"image": jnp.clip(noise, 0, 255)} | dict.fromkeys(self.heads, 0)
        return arrays | {k: jnp.where(chance < self.empty, v, arrays[k]) for k, v in empty.items()}
