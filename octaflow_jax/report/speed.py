"""Pictures of a speed map, with a scale bar and a caption that says what the numbers are.

They are drawn with Pillow in 256 colours: plotting and encoding an RGB figure would take longer
than the prediction.
"""

import functools
import textwrap

import numpy as np
from PIL import Image, ImageDraw, ImageFont

TOP_SPEED = 66
LEVELS = 254
BLACK, WHITE = LEVELS, LEVELS + 1
LEAST_WIDTH = 480

# A ramp from dark blue through green to red, whose lightness rises over the slow speeds.
_RAMP = {
    0.0: (12, 8, 40),
    0.07: (36, 32, 104),
    0.16: (48, 104, 224),
    0.28: (32, 188, 216),
    0.42: (72, 232, 124),
    0.58: (216, 232, 52),
    0.76: (252, 140, 32),
    1.0: (176, 16, 8),
}
_colours = [
    np.interp(np.linspace(0, 1, LEVELS), list(_RAMP), c) for c in np.transpose(list(_RAMP.values()))
]
PALETTE = np.vstack([np.transpose(_colours), [0] * 3, [255] * 3]).round().astype(np.uint8)
"""The RGB colour of each index in a picture: `LEVELS` of the ramp, then black and white."""


def speed_picture(speed: np.ndarray, caption: str) -> np.ndarray:
    """Indices into `PALETTE`: the map, pixel for pixel and on a fixed scale, above its legend."""
    levels = _levels(speed, TOP_SPEED)
    return _above(levels, _legend(max(speed.shape[1], LEAST_WIDTH), TOP_SPEED, caption), WHITE)


def weight_overlay(scan: np.ndarray, weight: np.ndarray, caption: str) -> np.ndarray:
    """RGB: the adaptive weight, from 0 to its largest value, laid over the scan (0…255)."""
    top = float(weight.max()) or 1.0
    overlay = PALETTE[_levels(weight, top)] // 2 + scan.astype(np.uint8)[..., None] // 2
    return _above(overlay, PALETTE[_legend(max(scan.shape[1], LEAST_WIDTH), top, caption)], 255)


def _levels(values: np.ndarray, top: float) -> np.ndarray:
    return np.clip(values * np.float32(LEVELS / top), 0, LEVELS - 1).astype(np.uint8)


def _above(picture: np.ndarray, legend: np.ndarray, white: int) -> np.ndarray:
    height, width = picture.shape[:2]
    page = np.full((height + len(legend), *legend.shape[1:]), white, np.uint8)
    page[:height, :width], page[height:] = picture, legend
    return page


def _legend(width: int, top: float, caption: str) -> np.ndarray:
    zoom = max(1, width // 1000)
    drawn = _drawn_legend(min(width // zoom // 240 * 240, 960), top, caption)
    drawn = drawn.repeat(zoom, 0).repeat(zoom, 1)
    return np.pad(drawn, [(0, 0), (0, width - drawn.shape[1])], constant_values=WHITE)


@functools.lru_cache(maxsize=8)
def _drawn_legend(width: int, top: float, caption: str) -> np.ndarray:
    lines = textwrap.wrap(caption, width // 8)
    image = Image.new("L", (width, 54 + 18 * len(lines)), WHITE)
    left, length = 16, width - 32
    image.paste(Image.fromarray(np.tile(_levels(np.arange(length), length), (16, 1))), (left, 8))
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(14)
    draw.fontmode = "1"  # Indices cannot be blended.
    for tick in range(0, TOP_SPEED, 10) if top == TOP_SPEED else np.linspace(0, top, 5):
        x = left + tick / top * (length - 1)
        draw.line([x, 24, x, 28], BLACK)
        draw.text((x, 30), f"{tick:.2g}", BLACK, font, anchor="mt")
    for i, line in enumerate(lines):
        draw.text((left, 47 + 18 * i), line, BLACK, font)
    return np.asarray(image)
