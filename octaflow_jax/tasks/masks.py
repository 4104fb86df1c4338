"""Probability maps to masks: the one rule that both scoring and measuring use."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from scipy import ndimage

Threshold = float | Literal["otsu"]

MASKS = ("vessels", "large_vessels", "faz", "arteries", "veins")
"""The outputs of a network that are probabilities."""

_FAZ_LEAST_PEAK = 0.8
_FAZ_SPREAD = 0.15  # Of the FAZ's place about the centre, as a share of the side.
_FAZ_LEAST_FRACTION = 3e-4  # 0.01 mm² of a 6×6 mm scan.


def binarize(probability: np.ndarray, threshold: Threshold = 0.5) -> np.ndarray:
    """Where `probability` is above the threshold.

    "otsu" is the papers' rule, Otsu's threshold on 256 levels. It splits even an empty map.
    """
    if threshold != "otsu":
        return probability > threshold
    from skimage.filters import threshold_otsu

    levels = (255 * probability).astype(np.uint8)
    return levels > threshold_otsu(levels)


def single_faz(mask: np.ndarray, probability: np.ndarray) -> np.ndarray:
    """The component of `mask` with the most evidence, holes filled; empty if none is convincing.

    One that touches the scan's edge is a shadow, or a FAZ that cannot be measured, and is ignored.
    Evidence counts for less away from the centre, which scans of the macula are aimed at.
    """
    faz = np.zeros(mask.shape, bool)
    components, _ = ndimage.label(mask)
    most = 0.0
    best = None
    for number, box in enumerate(ndimage.find_objects(components), 1):
        ends = np.array([(side.start, side.stop) for side in box]) / np.c_[list(mask.shape)]
        if ends.min() == 0 or ends.max() == 1:
            continue
        inside = components[box] == number
        values = probability[box][inside]
        if values.size < _FAZ_LEAST_FRACTION * mask.size or values.max() < _FAZ_LEAST_PEAK:
            continue
        off_centre = np.hypot(*(ends.mean(1) - 0.5)) / _FAZ_SPREAD
        evidence = float(np.sum(values**4) * np.exp(-(off_centre**2) / 2))
        if evidence > most:
            most, best = evidence, (box, inside)
    if best is not None:
        faz[best[0]] = ndimage.binary_fill_holes(best[1])
    return faz


def to_masks(
    maps: Mapping[str, np.ndarray], valid: np.ndarray | None = None, threshold: Threshold = 0.5
) -> dict[str, np.ndarray]:
    """Boolean masks from a network's maps [H, W]; maps that are no probabilities are left out.

    The FAZ is one filled region or nothing, large vessels are vessels, and no pixel is both
    artery and vein.

    Args:
        maps: Outputs by name.
        valid: The pixels to use; masks are False elsewhere.
        threshold: A probability, or "otsu".
    """
    masks = {name: binarize(maps[name], threshold) for name in MASKS if name in maps}
    if "arteries" in masks and "veins" in masks:
        either = binarize(np.minimum(maps["arteries"] + maps["veins"], 1), threshold)
        masks["arteries"] = either & (maps["arteries"] >= maps["veins"])
        masks["veins"] = either & ~masks["arteries"]
    if "vessels" in masks and "large_vessels" in masks:
        masks["vessels"] |= masks["large_vessels"]
    if "faz" in masks:
        candidates = masks["faz"] if valid is None else masks["faz"] & valid
        masks["faz"] = single_faz(candidates, maps["faz"])
    return masks if valid is None else {name: mask & valid for name, mask in masks.items()}


def kind_of_label(labels: Sequence[np.ndarray]) -> str:
    """Which mask a data set's boolean labels are, from their shape.

    A FAZ is a blob, nearly all of whose pixels are interior. Capillaries enclose many hundreds of
    small gaps, where large vessels enclose a few dozen.
    """
    labels = [label for label in labels if label.any()] or [np.ones((8, 8), bool)]
    interior = np.median(
        [ndimage.binary_erosion(x, border_value=1).sum() / x.sum() for x in labels]
    )
    gaps = np.median([ndimage.label(~x)[1] for x in labels])
    if interior > 0.8 and gaps < 5:
        return "faz"
    return "vessels" if gaps > 300 else "large_vessels"
