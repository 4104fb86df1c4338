"""Vessel trees that conserve flow and obey Murray's law.

Shapes: N nodes, T tips. Positions are (row, column) and all lengths are in pixels.
"""

import cmath
import dataclasses
import functools

import numpy as np


@dataclasses.dataclass(frozen=True)
class Vessels:
    """Centrelines as a forest. Each node but a root ends a short straight piece of vessel.

    Attributes:
        points: [N, 2].
        parent: [N], the node before each, with a lower index. A root is its own parent.
        flow: [N], the volume flow through the piece, in units of a vessel of radius 1.
    """

    points: np.ndarray
    parent: np.ndarray
    flow: np.ndarray

    @functools.cached_property
    def radius(self) -> np.ndarray:
        """[N], by Murray's law: flow grows with the cube of the radius."""
        return np.cbrt(self.flow)

    @property
    def velocity(self) -> np.ndarray:
        """[N], the mean over the cross-section, relative to a vessel of radius 1."""
        return self.flow / self.radius**2

    @functools.cached_property
    def length(self) -> np.ndarray:
        """[N], of each piece; 0 at a root."""
        return np.linalg.norm(self.points - self.points[self.parent], axis=1)

    @property
    def tips(self) -> np.ndarray:
        """The indices of the nodes that have no child."""
        return np.flatnonzero(np.bincount(self.parent, minlength=len(self.parent)) == 0)

    def sum_from_root(self, values: np.ndarray) -> np.ndarray:
        """Adds up `values` [N] along the way from its root to each node, the root left out."""
        above = self.parent
        total = np.where(above == np.arange(len(above)), 0, values)
        while (above != above[above]).any():
            total, above = total + total[above], above[above]
        return total

    def distance_to_tip(self) -> np.ndarray:
        """[N], the length of the longest way from each node down to a tip."""
        distance, length = [0.0] * len(self.parent), self.length.tolist()
        for node, above in reversed(list(enumerate(self.parent.tolist()))):
            distance[above] = max(distance[above], distance[node] + length[node])
        return np.array(distance)


def grow_trees(
    rng: np.random.Generator,
    roots: np.ndarray,
    tips: np.ndarray,
    tip_radii: np.ndarray,
    *,
    step: float | np.ndarray = 4.0,
    meander: float = 0.3,
    wavelength: float = 60.0,
    alignment: float = 0.6,
) -> Vessels:
    """Connects tips, one after the other, to the vessels grown so far.

    Args:
        rng: The source of the vessels' bends.
        roots: [R, 2]. The first R tips are joined to these and make the trunks.
        tips: [T, 2]. Early tips get long branches, so the thick ones should come first.
        tip_radii: [T]. They set the flow that leaves at each tip, and so every other radius.
        step: The length of a piece, or that for each tip [T].
        meander: The typical angle, in radians, by which a vessel strays from its course.
        wavelength: The shortest bends of a vessel of radius 4. Thicker ones bend more slowly.
        alignment: 0 branches off at the nearest node; more makes the angles more acute.
    """
    # Positions are complex numbers here, which keeps the search to a few array operations.
    starts, ends = roots @ [1, 1j], tips @ [1, 1j]
    points, heading = starts, _unit(ends[: len(roots)] - starts)
    parent = list(range(len(roots)))
    tip_nodes: list[int] = []
    branches = zip(ends.tolist(), tip_radii, np.broadcast_to(step, len(ends)), strict=True)
    for index, (end, radius, piece) in enumerate(branches):
        origin = index
        if index >= len(roots):
            offset = end - points
            cost = np.abs(offset) * (1 + alignment) - alignment * (offset * heading.conj()).real
            cost[tip_nodes] = cost[: len(roots)] = np.inf
            origin = int(cost.argmin())
        bend = wavelength * np.sqrt(radius / 4)
        path = _course(rng, points[origin], heading[origin], end, piece, meander, bend)
        parent += [origin, *range(len(points), len(points) + len(path) - 2)]
        points = np.concatenate([points, path[1:]])
        heading = np.concatenate([heading, _unit(path[1:] - path[:-1])])
        tip_nodes.append(len(points) - 1)

    flow = [0.0] * len(parent)
    for node, radius in zip(tip_nodes, tip_radii.tolist(), strict=True):
        flow[node] = radius**3
    for node in range(len(parent) - 1, len(roots) - 1, -1):
        flow[parent[node]] += flow[node]
    return Vessels(np.stack([points.real, points.imag], 1), np.array(parent), np.array(flow))


def _course(
    rng: np.random.Generator,
    start: complex,
    heading: complex,
    end: complex,
    step: float,
    meander: float,
    wavelength: float,
) -> np.ndarray:
    """A winding path from `start` to `end` that peels off a parent with the given heading."""
    distance = max(abs(end - start), 1e-3)
    count = max(2, round(distance * (1 + meander**2 / 2) / step))
    along = np.arange(count) * step
    octaves, phases = rng.random((2, 5, 1))
    waves = np.sin(2 * np.pi * (along / wavelength * 9**-octaves + phases))
    angle = 0.63 * meander * (0.5 + rng.random()) * waves.sum(0)
    parent_angle = cmath.phase(heading * (end - start).conjugate())
    angle += 0.5 * min(max(parent_angle, -1), 1) * np.exp(-2 / wavelength * along)
    walk = np.concatenate([[0], np.exp(1j * angle.clip(-1.7, 1.7)).cumsum()])
    return start + walk * (end - start) / walk[-1]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.abs(vectors), 1e-9)
