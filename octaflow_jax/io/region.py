"""Finds the scan inside a device export, among side bands, captions, logos and frames.

An angiogram is speckled along every row and column, and what surrounds it is smooth. So the scan
is the block of speckled lines. It is cut out only if something was drawn around it: dark or black
margins belong to the scan, as those of a mosaic do.
"""

import dataclasses
import re

import numpy as np

from octaflow_jax.errors import InputError

SMALLEST_EXPORT = 128  # pixels a side
SAMPLES = 600  # along a line
SPECKLED = 0.2  # A scan's lines change at more than this share of their pixels.
SMOOTH = 0.08  # A band's lines change at less.
JPEG_BLOCK = 8  # pixels
DARK = 24  # grey level
INK = 60  # the least contrast of lettering, in grey levels


@dataclasses.dataclass(frozen=True)
class Region:
    """A rectangle of pixels."""

    top: int
    left: int
    height: int
    width: int

    @classmethod
    def parse(cls, text: str) -> "Region":
        """Reads "X,Y,WIDTH,HEIGHT", the order in which image editors show a selection."""
        if not re.fullmatch(r"\s*\d+(\s*,\s*\d+){3}\s*", text):
            raise InputError(f"--crop is {text!r}; expected X,Y,WIDTH,HEIGHT in pixels, or none")
        left, top, width, height = map(int, text.split(","))
        return cls(top, left, height, width)

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    def __str__(self) -> str:
        return f"{self.left},{self.top},{self.width},{self.height}"


def find_region(pixels: np.ndarray) -> Region:
    """The scan in a grey image: all of it, unless it is an export. Refuses a doubtful export."""
    whole = Region(0, 0, *pixels.shape)
    if min(pixels.shape) < SMALLEST_EXPORT:
        return whole
    gap = int(np.clip(round(min(pixels.shape) / 300), 1, 6))  # Enlarged speckle is coarser.
    borders = [_speckle(lines[[0, -1]], gap) for lines in (pixels, pixels.T)]
    if np.min(borders) > 2 * SPECKLED:
        return whole
    if np.quantile(_speckle(pixels[:: len(pixels) // 64], gap), 0.7) < 1.5 * SPECKLED:
        gap *= 3  # A smoothed scan changes more slowly.

    columns = _extent(pixels.T, gap)
    rows = columns and _extent(pixels[:, columns.span], gap)
    columns = rows and _extent(pixels[rows.span].T, gap)
    if not rows or not columns:
        return whole
    sides = [*_sides(pixels, rows, columns, gap), *_sides(pixels.T, columns, rows, gap)]
    if not _is_export(sides):
        return whole
    if rows.split or columns.split or not all(side.straight or side.abrupt for side in sides):
        raise InputError(
            "has a frame, caption or several panels, and the scan cannot be found surely; "
            "give --crop X,Y,WIDTH,HEIGHT, or --crop none to use the whole image"
        )
    top, left = rows.span.start, columns.span.start
    return Region(top, left, rows.span.stop - top, columns.span.stop - left)


@dataclasses.dataclass(frozen=True)
class _Extent:
    """The scan's reach along one axis."""

    span: slice
    speckle: np.ndarray  # of every line, inside the span or not
    split: bool  # by a wide smooth gap, as between two panels


@dataclasses.dataclass(frozen=True)
class _Side:
    """What lies beyond one edge of the scan."""

    straight: bool = True  # The speckle ends along the whole edge, within a few lines.
    abrupt: bool = False  # It ends from one line to the next.
    band: float = 0.0  # the depth of a smooth lit band, as a share of the image
    paper: bool = False  # The outermost lines are one flat light shade.
    lettering: bool = False


def _steps(lines: np.ndarray, gap: int) -> tuple[np.ndarray, np.ndarray]:
    """Sampled pixels of each line, and their differences from the pixels `gap` further on."""
    stride = -(-lines.shape[1] // SAMPLES)
    here = lines[:, :-gap:stride]
    return here, np.abs(lines[:, gap::stride] - here)


def _speckle(lines: np.ndarray, gap: int) -> np.ndarray:
    """For each line, the share of pixels where it changes markedly for its brightness."""
    here, steps = _steps(lines, gap)
    return (steps > 3 + 0.08 * here).mean(axis=1)


def _extent(lines: np.ndarray, gap: int) -> _Extent | None:
    """From the first to the last run of speckled lines that is not lettering."""
    speckle = _speckle(lines, gap)
    typical = np.quantile(speckle, 0.9)
    if typical < SPECKLED:
        return None
    changes = np.flatnonzero(np.diff(speckle > 0.3 * typical, prepend=False, append=False))
    runs = changes.reshape(-1, 2).tolist()
    longest = max(stop - start for start, stop in runs)
    runs = [[a, b] for a, b in runs if b - a > longest / 4 or _flat_share(lines[a:b]) < 0.4]
    start, stop = runs[0][0], runs[-1][1]
    if stop - start < SMALLEST_EXPORT / 2:
        return None
    split = np.count_nonzero(speckle[start:stop] < SMOOTH) > 0.015 * (stop - start)
    start += _fringe(lines[start:stop], gap) if start else 0
    stop -= _fringe(lines[start:stop][::-1], gap) if stop < len(lines) else 0
    return _Extent(slice(int(start), int(stop)), speckle, bool(split))


def _fringe(lines: np.ndarray, gap: int) -> int:
    """How many of the first lines are only JPEG's faint echo of the scan, in the frame."""
    contrast = _steps(lines[: 3 * JPEG_BLOCK], gap)[1].mean(axis=1)
    return int(np.argmax(contrast > 0.4 * np.median(contrast[JPEG_BLOCK:])))


def _flat_share(patch: np.ndarray) -> float:
    """The share of pixels at the commonest shade, give or take JPEG noise."""
    sample = patch[:: -(-patch.shape[0] // SAMPLES), :: -(-patch.shape[1] // SAMPLES)]
    counts = np.bincount(sample.astype(np.uint8).ravel(), minlength=256)
    return float(np.convolve(counts, np.ones(9)).max() / sample.size)


def _sides(lines: np.ndarray, along: _Extent, across: _Extent, gap: int) -> list[_Side]:
    """The two sides beyond the first and the last line of the scan."""
    flipped = len(lines) - along.span.start
    return [
        _side(lines[::-1], along.speckle[::-1], flipped, across.span, gap),
        _side(lines, along.speckle, along.span.stop, across.span, gap),
    ]


def _side(lines: np.ndarray, speckle: np.ndarray, edge: int, across: slice, gap: int) -> _Side:
    outside = lines[edge:]
    if not len(outside):
        return _Side()
    reach = JPEG_BLOCK + 2 * gap
    inner, outer = speckle[edge - reach : edge].max(), speckle[edge : edge + reach].min()
    lit = (speckle[edge:] < SMOOTH) & (outside[:, across].mean(axis=1) > DARK)
    rim = outside[-2:]

    # Lettering is sharp marks on a plain ground, with a clear line between it and the scan.
    marks = np.count_nonzero(_steps(outside, gap)[1] > INK, axis=1)
    clear = np.flatnonzero((marks == 0) & (_speckle(outside, gap) < 0.02))
    beyond = slice(clear[0] if len(clear) else len(outside), None)
    marked = marks[beyond].sum() >= 40 and np.count_nonzero(marks[beyond]) >= 7
    return _Side(
        straight=len(outside) < reach or bool(outer < SMOOTH and inner > SPECKLED + outer),
        abrupt=bool(speckle[edge - 2] - speckle[edge : edge + 2].min() > 2 * SPECKLED),
        band=np.count_nonzero(lit) / len(lines),
        paper=bool(rim.min() > 128 and np.ptp(rim) < 8),
        lettering=bool(marked and _flat_share(outside[beyond]) > 0.6),
    )


def _is_export(sides: list[_Side]) -> bool:
    """One thin or soft-edged band is no evidence: it may be a motion stripe or a large vessel."""
    banded = [side for side in sides if side.straight and side.band > 0.04]
    return (
        any(side.lettering for side in sides)
        or len(banded) > 1
        or any(side.abrupt for side in banded)
        or sum(side.paper for side in sides) > 2
    )
