"""The picture that numbers a scan's vessel segments."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

COLOURS = np.array(
    [ImageColor.getrgb(f"hsv({n * 137.5 % 360}, 70%, 100%)") for n in range(55)], np.uint8
)
DIGIT = (12, 7)
"""The rows and columns that one digit takes."""


def number_segments(
    scan: np.ndarray, labels: np.ndarray, rows: Sequence[Mapping[str, Any]]
) -> np.ndarray:
    """An RGB picture of `scan` (0…255) with each segment tinted and its number on its middle.

    `labels` and `rows` are those of `biomarkers.segments.Segments`. Scans of up to 0.6 and 4
    megapixels are enlarged three times and twice, to make room for the numbers.
    """
    zoom = 3 if scan.size <= 600_000 else 2 if scan.size <= 4_000_000 else 1
    picture = np.repeat(scan.astype(np.uint8)[..., None] // 2, 3, axis=2)
    tinted = labels > 0
    picture[tinted] += COLOURS[labels[tinted] % len(COLOURS)] // 2
    picture = picture.repeat(zoom, axis=0).repeat(zoom, axis=1)
    for row in reversed(rows):  # The longest segments' numbers end up on top.
        text = np.hstack([_glyph(digit) for digit in str(row["segment"])])
        corner = (np.array([row["y"], row["x"]]) + 0.5) * zoom - np.divide(text.shape, 2)
        top, left = np.clip(corner, 0, np.subtract(picture.shape[:2], text.shape)).astype(int)
        box = picture[top : top + text.shape[0], left : left + text.shape[1]]
        box[:] = np.maximum(box // 3, text[..., None])
    return picture


@functools.cache
def _glyph(digit: str) -> np.ndarray:
    image = Image.new("L", DIGIT[::-1])
    font = ImageFont.load_default(12)
    ImageDraw.Draw(image).text((DIGIT[1] / 2, DIGIT[0] / 2), digit, 255, font, anchor="mm")
    return np.asarray(image)
