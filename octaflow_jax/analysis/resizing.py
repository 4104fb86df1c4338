"""Scans to a network's size and masks back, so that the size of an export changes no measure.

Enlarging probabilities would break the capillaries that are a pixel wide, and a third of the
bifurcations with them. So masks are made at the network's size, and it is they that are enlarged.
"""

import dataclasses

import numpy as np
from PIL import Image

from octaflow_jax import io

Size = tuple[int, int]

BUNDLED_PIXEL_MM = (0.009, 0.021)
"""The pixels that the bundled model learned on: 3 to 6 mm across 304 to 320 of them."""


def network_size(
    shape: tuple[int, ...], scale: Size | None, field_mm: tuple[float, float] | None = None
) -> Size:
    """A size whose shorter side lies within `scale`, and if it can, divides the scan's.

    With a field's height and width, its pixels are square and within `BUNDLED_PIXEL_MM`.
    """
    height, width = field_mm or shape
    shorter = min(height, width) / min(height / shape[0], width / shape[1])
    if scale:
        divided = shorter / max(1, round(shorter) // scale[0])
        shorter = float(np.clip(divided, *scale))
    pixel = min(height, width) / shorter
    if field_mm:
        pixel = float(np.clip(pixel, *BUNDLED_PIXEL_MM))
    return round(height / pixel), round(width / pixel)


def reduced(scan: io.Scan, size: Size) -> io.Scan:
    """The scan at no more than `size`. A whole multiple of it is averaged, which blurs least."""
    height, width = np.minimum(size, scan.pixels.shape).tolist()
    if (height, width) == scan.pixels.shape:
        return scan
    whole = not np.mod(scan.pixels.shape, (height, width)).any()
    method = Image.Resampling.BOX if whole else Image.Resampling.BICUBIC
    valid = scan.valid
    if valid is not None:
        valid = (
            np.asarray(Image.fromarray(valid * np.float32(1)).resize((width, height), method)) > 0
        )
    pixels = np.asarray(Image.fromarray(scan.filled).resize((width, height), method))
    return dataclasses.replace(scan, pixels=pixels, valid=valid)


def enlarged(mask: np.ndarray, scan: io.Scan) -> np.ndarray:
    """A mask at the scan's size, with smooth edges, and its diagonal links unbroken."""
    if mask.shape != scan.pixels.shape:
        image = Image.fromarray(mask * np.uint8(255))
        mask = np.asarray(image.resize(scan.pixels.shape[::-1], Image.Resampling.BILINEAR)) > 126
    return mask if scan.valid is None else mask & scan.valid
