"""Overlays and line drawings, made with Pillow since plotting would take longer than measuring.

Points are (row, column).
"""

import copy
import functools
import io
from typing import Any, Self

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from octaflow_jax.report import speed

Colour = tuple[int, int, int]
WHITE, RED, GREEN = (255, 255, 255), (255, 64, 56), (40, 220, 130)
BLUE, ORANGE, YELLOW = (60, 130, 255), (255, 160, 30), (255, 230, 40)
SIDE = 640
"""The longer side of an overlay, in pixels."""
HUES = np.array([ImageColor.getrgb(f"hsv({2 * n}, 85%, 100%)") for n in range(180)], np.uint8)


def hues(turns: np.ndarray) -> np.ndarray:
    """The colours [..., 3] of values that wrap around at 1."""
    return HUES[(turns * len(HUES)).astype(int) % len(HUES)]


class Canvas:
    """An RGB picture of an image (0…255) whose height and width are `extent`, in any unit."""

    def __init__(self, extent: np.ndarray, image: np.ndarray | None = None) -> None:
        self._zoom = SIDE / extent.max()
        height, width = np.maximum(np.rint(extent * self._zoom), 1).astype(int).tolist()
        self._size = (width, height)
        self._image = Image.new("RGB", self._size)
        if image is not None:
            self._image.paste(self._fitted(image.astype(np.uint8)))

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin._image = self._image.copy()
        return twin

    def tint(self, mask: np.ndarray, colour: Colour, opacity: float) -> Self:
        cover = self._fitted(mask * np.uint8(255 * opacity), Image.Resampling.BOX)
        self._image.paste(colour, mask=cover)
        return self

    def outline(self, points: np.ndarray, colour: Colour) -> Self:
        closed = np.vstack([points, points[:1]])[:, ::-1] * self._zoom - 0.5
        ImageDraw.Draw(self._image).line(closed.ravel().tolist(), colour, 3, joint="curve")
        return self

    def label(self, point: np.ndarray, text: str) -> Self:
        draw, at = ImageDraw.Draw(self._image), tuple(point[::-1] * self._zoom)
        left, top, right, bottom = draw.textbbox(at, text, _font(), anchor="mm")
        draw.rectangle((left - 4, top - 4, right + 4, bottom + 4), (0, 0, 0))
        draw.text(at, text, YELLOW, _font(), anchor="mm")
        return self

    def jpeg(self) -> bytes:
        return _encoded(self._image, "JPEG", quality=82)

    def png(self) -> bytes:
        """For pictures of few colours."""
        return _encoded(
            self._image.quantize(32, Image.Quantize.FASTOCTREE), "PNG", compress_level=3
        )

    def _fitted(
        self, array: np.ndarray, method: Image.Resampling = Image.Resampling.BILINEAR
    ) -> Image.Image:
        return Image.fromarray(array).resize(self._size, method)


class LineDrawing:
    """Lines through `points` [P, 2] on a grid; `line` [P] numbers the line that each is on."""

    def __init__(self, shape: tuple[int, ...], points: np.ndarray, line: np.ndarray) -> None:
        self._zoom = float(np.clip(max(shape), SIDE, 4 * SIDE)) / max(shape)
        self._shape = tuple(int(np.ceil(side * self._zoom)) for side in shape)
        joined = np.flatnonzero(line[1:] == line[:-1])
        shares = np.linspace(0, 1, int(1.5 * self._zoom) + 2, dtype=np.float32)[:, None, None]
        between = points[joined] + shares * (points[joined + 1] - points[joined])
        self._line = np.full(self._shape, -1, np.int32)
        self._line[self._pixels(between)] = line[joined]
        if self._zoom > 1.5:  # There is room for lines two pixels wide.
            self._line[1:] = np.maximum(self._line[1:], self._line[:-1])
            self._line[:, 1:] = np.maximum(self._line[:, 1:], self._line[:, :-1])

    def plain(self) -> bytes:
        return _indexed(np.where(self._line < 0, 0, 1), [(0, 0, 0), WHITE])

    def with_dots(self, points: np.ndarray) -> bytes:
        indices = np.where(self._line < 0, 0, 1)
        around = np.argwhere(np.hypot(*np.mgrid[-3:4, -3:4]) < 1 + min(self._zoom, 2)) - 3
        indices[self._pixels(points[:, None] + around / self._zoom)] = 2
        return _indexed(indices, [(0, 0, 0), (170, 170, 170), RED])

    def coloured(self, values: np.ndarray) -> bytes:
        """Each line by its value in 0…1, on the bright part of the speed ramp; white for NaN."""
        levels = np.interp(values, (0, 1), (0.16 * speed.LEVELS, 0.92 * speed.LEVELS))
        indices = np.append(np.where(np.isnan(values), speed.WHITE, levels), speed.BLACK)
        return _indexed(indices.astype(np.uint8)[self._line], speed.PALETTE)

    def _pixels(self, points: np.ndarray) -> tuple[np.ndarray, ...]:
        at = ((points + 0.5) * self._zoom).astype(np.int32)
        return tuple(np.clip(at[..., axis], 0, self._shape[axis] - 1) for axis in (0, 1))


def _indexed(indices: np.ndarray, colours: Any) -> bytes:
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(np.array(colours, np.uint8).tobytes())
    return _encoded(image, "PNG", compress_level=3)


def _encoded(image: Image.Image, kind: str, **options: int) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


@functools.cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(24)
