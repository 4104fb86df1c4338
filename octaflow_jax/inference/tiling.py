"""Cuts a scan of any size into tiles that a network takes, and blends their results."""

import dataclasses
import itertools

import numpy as np

from octaflow_jax.models.network import Geometry


@dataclasses.dataclass(frozen=True)
class Span:
    """A tile along one axis: the network sees `side` pixels from `start`, and the first
    `len(weights)` of its results count. Over all spans, each pixel's weights sum to 1."""

    start: int
    side: int
    weights: np.ndarray


@dataclasses.dataclass(frozen=True)
class Tile:
    rows: Span
    cols: Span

    def cut(self, pixels: np.ndarray) -> np.ndarray:
        """The network's input, mirrored where it runs past the scan."""
        rows, cols = self.rows, self.cols
        part = pixels[rows.start : rows.start + rows.side, cols.start : cols.start + cols.side]
        missing = (0, rows.side - part.shape[0]), (0, cols.side - part.shape[1])
        return np.pad(part, missing + ((0, 0),) * (part.ndim - 2), mode="symmetric")

    def add(self, result: np.ndarray, whole: np.ndarray) -> None:
        """Blends the network's `result` for this tile into `whole`, which starts as zeros."""
        height, width = len(self.rows.weights), len(self.cols.weights)
        target = whole[self.rows.start :, self.cols.start :][:height, :width]
        target += result[:height, :width] * self.rows.weights[:, None] * self.cols.weights


def plan(shape: tuple[int, ...], geometry: Geometry) -> list[Tile]:
    """The fewest tiles, of about equal size, that cover a scan."""
    axes = (_spans(length, geometry) for length in shape[:2])
    return list(itertools.starmap(Tile, itertools.product(*axes)))


def _spans(length: int, geometry: Geometry) -> list[Span]:
    overlap, grid = geometry.overlap, geometry.grid
    if length <= geometry.tile:
        return [Span(0, _padded(length, geometry), np.ones(length, np.float32))]
    count = -(-(length - overlap) // ((geometry.tile - overlap) // grid * grid))
    step = -(-(length - overlap) // (count * grid)) * grid
    # A tile's outer quarter of the overlap lacks context and gets no weight.
    rise = np.clip(2 * (np.arange(overlap) + 0.5) / overlap - 0.5, 0, 1)
    spans = []
    for start in range(0, length - overlap, step):
        weights = np.ones(min(step + overlap, length - start), np.float32)
        if start:
            weights[:overlap] *= rise
        if start + len(weights) < length:
            weights[-overlap:] *= 1 - rise
        side = _padded(step + overlap if geometry.sides else len(weights), geometry)
        spans.append(Span(start, side, weights))
    return spans


def _padded(length: int, geometry: Geometry) -> int:
    side = min((side for side in geometry.sides if side >= length), default=length)
    return -(-side // geometry.multiple) * geometry.multiple
