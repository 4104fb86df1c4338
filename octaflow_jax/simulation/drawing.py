"""Turns centrelines into images, with exact distances and work in proportion to the area drawn.

Shapes: N nodes; K hits, each a pixel near one piece of vessel; images are [H, W].
"""

import dataclasses

import numpy as np

from octaflow_jax.simulation.trees import Vessels


@dataclasses.dataclass(frozen=True)
class Footprint:
    """The pixels near each piece of vessel. Compute a value for each hit, then `paint` it.

    Attributes:
        shape: Of the image.
        pixel: [K], the flat index in the image.
        node: [K], the node that ends the piece.
        before: [K], the node that starts it.
        along: [K], the nearest point of the piece, from 0 at its start to 1 at its end.
        distance: [K], from the pixel's centre to that point.
    """

    shape: tuple[int, int]
    pixel: np.ndarray
    node: np.ndarray
    before: np.ndarray
    along: np.ndarray
    distance: np.ndarray

    def take(self, values: np.ndarray) -> np.ndarray:
        """Node values [N] at the hits [K], constant on each piece, as radius and flow are."""
        return values.astype(np.float32)[self.node]

    def interpolate(self, values: np.ndarray) -> np.ndarray:
        """Node values [N] at the hits [K], changing linearly along each piece."""
        start = values.astype(np.float32)[self.before]
        return start + self.along * (self.take(values) - start)

    def paint(self, values: np.ndarray) -> np.ndarray:
        """An image of each pixel's largest value [K], and 0 where there is none above 0."""
        image = np.zeros(self.shape[0] * self.shape[1], np.float32)
        np.maximum.at(image, self.pixel, values.astype(np.float32, copy=False))
        return image.reshape(self.shape)

    def where(self, keep: np.ndarray) -> "Footprint":
        """The hits for which `keep` [K] is true."""
        index = np.flatnonzero(keep)
        hits = (self.pixel, self.node, self.before, self.along, self.distance)
        return Footprint(self.shape, *(values[index] for values in hits))


def footprint(vessels: Vessels, shape: tuple[int, int], margin: float = 0.5) -> Footprint:
    """Finds the pixels within `margin` of the vessels' walls, or inside them."""
    start = vessels.points[vessels.parent].astype(np.float32)
    end = vessels.points.astype(np.float32)
    reach = (vessels.radius + margin).astype(np.float32)
    low = np.maximum(np.ceil(np.minimum(start, end) - reach[:, None]), 0).astype(np.int32)
    high = np.minimum(np.floor(np.maximum(start, end) + reach[:, None]) + 1, shape)
    visible = (high > low).all(1) & (vessels.length > 0)
    # Pieces are drawn together when their bounding boxes round up to the same square.
    sides = (high - low).max(1).clip(1)
    sides = np.ceil(1.2 ** np.ceil(np.log(sides) / np.log(1.2))).astype(int)

    hits = [(np.empty(0, np.intp),) * 2 + (np.empty(0, np.float32),) * 2]
    for side in np.unique(sides[visible]):
        group = np.flatnonzero(visible & (sides == side))
        for nodes in np.array_split(group, 1 + len(group) * side**2 // 100_000):
            grid = low[nodes].T[:, None] + np.arange(side, dtype=np.int32)[:, None]
            offsets = grid.astype(np.float32) - start[nodes].T[:, None]
            rows, columns = offsets[0, :, None], offsets[1, None]
            down, right = (end - start)[nodes].T
            scale = 1 / np.maximum(down**2 + right**2, 1e-9)
            along = np.clip(rows * (down * scale) + columns * (right * scale), 0, 1)
            squared = (rows - along * down) ** 2 + (columns - along * right) ** 2
            inside = (grid[0, :, None] < shape[0]) & (grid[1, None] < shape[1])
            near = np.flatnonzero(inside & (squared < reach[nodes] ** 2))
            pixel = (grid[0, :, None].astype(np.intp) * shape[1] + grid[1, None]).ravel()[near]
            node = np.tile(nodes, side * side)[near]
            hits.append((pixel, node, along.ravel()[near], np.sqrt(squared.ravel()[near])))
    pixel, node, along, distance = map(np.concatenate, zip(*hits, strict=True))
    return Footprint(shape, pixel, node, vessels.parent[node], along, distance)
