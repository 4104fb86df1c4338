"""What the segmentation tasks share: labels that may be partial, the loss, scores and pictures."""

import dataclasses
from typing import ClassVar, Literal

import jax
import jax.numpy as jnp
import numpy as np

from octaflow_jax.errors import InputError
from octaflow_jax.tasks import overlap
from octaflow_jax.tasks.masks import MASKS, to_masks
from octaflow_jax.tasks.task import Arrays, Example, Panel, Task

UNKNOWN = -1
"""Prepared labels are int8: 1, 0, or this where a pixel has no label."""

_COLOURS = {
    "vessels": (170, 170, 170),
    "large_vessels": (255, 190, 40),
    "faz": (40, 200, 120),
    "arteries": (235, 60, 50),
    "veins": (60, 120, 255),
}
_AUC_LEVELS = 256


@dataclasses.dataclass(frozen=True)
class Segmentation(Task):
    """Cross-entropy and soft Dice for each head.

    Prepared arrays hold a label by each head's name, and `<head>_weight`, the example's weight in
    that head's loss. `<head>_whole` tells whether every pixel is labelled.

    Attributes:
        heads: The masks that are learned.
        scale: If given, a scan is resampled until its shorter side lies in this range. Give the
            network the same `scale`, so that it predicts at the sizes it learned from.
        pixel_weight: Of the mean error of a pixel, which is its binary cross-entropy.
        dice_weight: Of 1 − soft Dice, averaged over the images.
        threshold: What `evaluate` makes masks with: a probability, or the papers' `otsu`.
    """

    dice_smoothing: ClassVar[float] = 1e-12

    crop: tuple[int, int] = (304, 304)
    heads: tuple[str, ...] = ()
    scale: tuple[int, int] | None = None
    pixel_weight: float = 1.0
    dice_weight: float = 0.0
    threshold: float | Literal["otsu"] = 0.5

    def labels(self, example: Example) -> Arrays:
        """The int8 labels of an example at its own size."""
        return {head: example[head].astype(np.int8) for head in self.heads if head in example}

    def prepare(self, example: Example) -> Arrays:
        self._labelled(example)
        unknown = np.full(example["valid"].shape, UNKNOWN, np.int8)
        arrays = dict.fromkeys(self.heads, unknown) | self.labels(example)
        arrays = _resampled(arrays | {k: example[k] for k in ("image", "valid")}, self.scale)
        arrays["image"] = np.clip(np.round(arrays["image"]), 0, 255).astype(np.uint8)
        for head in self.heads:
            arrays[f"{head}_weight"] = np.float32(1)
            arrays[f"{head}_whole"] = np.bool_(head in example)
        return arrays

    def loss_sums(self, outputs: Arrays, batch: Arrays) -> Arrays:
        sums: Arrays = {}
        for head in self.heads:
            logits, label = outputs[f"{head}_logits"], batch[head]
            sums |= self.term_sums(
                head, jax.nn.softplus(logits) - logits * label, outputs[head], label, batch, head
            )
        return sums

    def term_sums(
        self,
        name: str,
        errors: jax.Array,
        probability: jax.Array,
        label: jax.Array,
        batch: Arrays,
        head: str,
    ) -> Arrays:
        """The sums behind the loss term `name`, from each pixel's error against a head's label."""
        known, weight = batch["valid"] & (label >= 0), batch[f"{head}_weight"]
        hits, total = ((known * x).sum((1, 2)) for x in (probability * label, probability + label))
        dice = (2 * hits + self.dice_smoothing) / (total + self.dice_smoothing)
        counted = weight * batch[f"{head}_whole"] * known.any((1, 2))
        sums = {
            "errors": (weight * (known * errors).sum((1, 2))).sum(),
            "pixels": (weight * known.sum((1, 2))).sum(),
            "dice": (counted * (1 - dice)).sum(),
            "images": counted.sum(),
        }
        return {name: sums}

    def loss(self, sums: Arrays) -> Arrays:
        return {
            name: self.pixel_weight * term["errors"] / jnp.maximum(term["pixels"], 1)
            + self.dice_weight * term["dice"] / jnp.maximum(term["images"], 1e-3)
            for name, term in sums.items()
        }

    def scores(self, maps: Arrays, arrays: Arrays) -> Arrays:
        scores = {}
        for head in self.heads:
            label, valid = arrays[head] > 0, arrays["valid"]
            mask = maps[head] > 0.5
            total = (valid & mask).sum() + (valid & label).sum()
            dice = jnp.where(total > 0, 2 * (valid & mask & label).sum() / total, 1)
            prefix = f"{head}_" if len(self.heads) > 1 else ""
            scores[f"{prefix}dice"] = jnp.where(arrays[f"{head}_whole"], dice, jnp.nan)
            if not prefix:
                scores["auc"] = _binned_auc(maps[head], label, valid)
        return scores

    def report(self, maps: Arrays, example: Example) -> dict[str, float]:
        """Plain names are strict scores; `tolerant_` ones forgive false positives beside the label.

        Where a scan has several labels, each name starts with its mask's.
        """
        valid, labelled = example["valid"], self._labelled(example)
        masks, by_otsu = to_masks(maps, valid, self.threshold), to_masks(maps, valid, "otsu")
        report = {}
        for head in labelled:
            mask, label = masks[head], example[head] & valid
            scores = overlap.overlap_scores(mask, label, valid)
            if (auc := overlap.area_under_roc(maps[head][valid], label[valid])) is not None:
                scores["auc"] = auc
            if head != "faz":
                scores["cl_dice"] = overlap.centreline_dice(mask, label)
                tolerant = overlap.overlap_scores(mask, label, valid, tolerant=True)
                scores |= {f"tolerant_{name}": value for name, value in tolerant.items()}
            if "dice" in scores:
                scores["otsu_dice"] = overlap.overlap_scores(by_otsu[head], label, valid)["dice"]
                if len(labelled) == 1 < len(self.heads):
                    report[f"{head}_dice"] = scores["dice"]
            prefix = f"{head}_" if len(labelled) > 1 else ""
            report |= {prefix + name: value for name, value in scores.items()}
        return report

    def panels(self, maps: Arrays, arrays: Arrays) -> list[Panel]:
        valid = np.asarray(arrays["valid"])
        masks = to_masks({k: np.asarray(v) for k, v in maps.items()}, threshold=self.threshold)
        whole = [head for head in self.heads if arrays[f"{head}_whole"]]
        label, predicted, error = np.zeros((3, *valid.shape, 3), np.uint8)
        for head in (name for name in MASKS if name in masks):
            # A prediction at the scan's own size is drawn at the size that was prepared.
            mask = resized(masks[head], valid.shape) & valid
            predicted[mask] = _COLOURS[head]
            if head in whole:
                truth = (arrays[head] > 0) & valid
                label[truth] = _COLOURS[head]
                error[mask & ~truth], error[truth & ~mask] = (255, 80, 200), (60, 220, 255)
        return [
            Panel("OCTA", arrays["image"]),
            Panel("Label", label),
            Panel("Prediction", predicted),
            Panel("Extra (pink), missed (blue)", error),
        ]

    def _labelled(self, example: Example) -> list[str]:
        labelled = [head for head in self.heads if head in example]
        if not labelled:
            found = ", ".join(name for name in MASKS if name in example) or "no mask"
            raise InputError(
                f"{example['name']}: the model needs a label of {' or '.join(self.heads)}, "
                f"but the data set has {found}"
            )
        return labelled


def resized(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """An image by cubic interpolation; a mask or label by the value that covers most of a pixel."""
    from PIL import Image

    size = shape[1], shape[0]

    def resize(values: np.ndarray, method: Image.Resampling) -> np.ndarray:
        return np.asarray(Image.fromarray(values.astype(np.float32)).resize(size, method))

    if array.shape == shape:
        return array
    if array.dtype not in (bool, np.int8):
        return resize(array, Image.Resampling.BICUBIC)
    inside, unknown = (resize(x, Image.Resampling.BILINEAR) >= 0.5 for x in (array > 0, array < 0))
    return np.where(unknown, UNKNOWN, inside).astype(array.dtype)


def _resampled(arrays: Arrays, scale: tuple[int, int] | None) -> Arrays:
    shape = np.array(arrays["valid"].shape)
    zoom = np.clip(shape.min(), *scale) / shape.min() if scale else 1
    return {k: resized(v, tuple(round(zoom * side) for side in shape)) for k, v in arrays.items()}


def _binned_auc(probability: jax.Array, label: jax.Array, valid: jax.Array) -> jax.Array:
    """The area under the ROC curve from histograms, which is cheap on a device. NaN if none."""
    levels = jnp.minimum(probability * _AUC_LEVELS, _AUC_LEVELS - 1).astype(int).ravel()
    inside, outside = (
        jnp.bincount(levels, (valid & part).ravel().astype(jnp.float32), length=_AUC_LEVELS)
        for part in (label, ~label)
    )
    return (inside / inside.sum() * (outside.cumsum() - outside / 2) / outside.sum()).sum()
