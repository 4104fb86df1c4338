"""The vessels of a macula: arterioles, venules, capillary meshes and the avascular zone.

Points are complex numbers x + iy in millimetres, with the fovea at 0.
"""

import cmath
import dataclasses
import heapq
import math
import random
from typing import NamedTuple

import numpy as np
from scipy.spatial import Delaunay

_STEP = 0.04
_THINNEST = 0.009


@dataclasses.dataclass(frozen=True)
class Field:
    """The square that is scanned."""

    centre: complex
    side: float

    def holds(self, point: complex, margin: float = 0.0) -> bool:
        offset = point - self.centre
        return max(abs(offset.real), abs(offset.imag)) < self.side / 2 + margin


@dataclasses.dataclass(frozen=True)
class Faz:
    """The foveal avascular zone, as its radius at evenly spaced angles from −π."""

    radii: np.ndarray

    def radius(self, angle: np.ndarray) -> np.ndarray:
        return np.interp(angle, self.angles, self.radii, period=2 * np.pi)

    @property
    def angles(self) -> np.ndarray:
        return np.linspace(-np.pi, np.pi, len(self.radii), endpoint=False)

    @property
    def outline(self) -> np.ndarray:
        return self.radii * np.exp(1j * self.angles)


class _Tip(NamedTuple):
    """Where a vessel starts, and the point that it makes for."""

    diameter: float
    point: complex
    heading: float
    artery: bool
    goal: complex = 0j


def random_faz(rng: np.random.Generator) -> Faz:
    """A healthy zone of about 0.27 mm², or, three times in ten, an enlarged and ragged one."""
    diseased = rng.random() < 0.3
    radius = np.clip(rng.lognormal(np.log(0.42 if diseased else 0.28), 0.27), 0.12, 0.8)
    angles = np.linspace(-np.pi, np.pi, 96, endpoint=False)
    corners = np.sort(rng.uniform(-np.pi, np.pi, rng.integers(9, 26)))
    ragged = rng.normal(0, rng.uniform(0.08, 0.2) if diseased else 0.05, len(corners))
    oval = rng.uniform(0, 0.16) * np.cos(2 * angles + rng.uniform(0, 2 * np.pi))
    return Faz(radius * np.exp(oval + np.interp(angles, corners, ragged, period=2 * np.pi)))


def grow_trees(rng: np.random.Generator, field: Field, faz: Faz) -> np.ndarray:
    """Arterioles and venules that leave the arcades and close in on the fovea.

    Returns:
        A record for each straight piece: `start`, `end`, `diameter` and whether it is `artery`.
    """
    dice = random.Random(int(rng.integers(2**62)))  # Much faster than NumPy for single numbers.
    nasal = dice.choice((-1, 1))
    count = 2 * dice.randint(5, 7)
    turn = dice.uniform(0, 2 * math.pi)
    tips = []
    for artery in (True, False):
        calibre = dice.uniform(0.85, 1.15) * (0.92 if artery else 1.06)
        for side in (-1, 1):
            reach = dice.uniform(1.6, 3.4)
            start = complex(4.2 * nasal, side * reach * 0.7)
            heading = cmath.phase(complex(-nasal, side * 0.45))
            goal = complex(-5 * nasal, side * reach * 0.5)
            tips.append(_Tip(calibre * dice.uniform(0.07, 0.12), start, heading, artery, goal))
        for i in range(artery, count, 2):
            angle = turn + 2 * math.pi * (i + dice.uniform(-0.3, 0.3)) / count
            start = field.centre + cmath.rect(field.side * 0.66, angle)
            diameter = calibre * dice.uniform(0.8, 1.25) * (0.028 + 0.005 * abs(start))
            tips.append(_Tip(diameter, start, cmath.phase(-start) + dice.gauss(0, 0.35), artery))
    columns = [("start", complex), ("end", complex), ("diameter", float), ("artery", bool)]
    return np.array(_grow(dice, tips, field, faz), columns)


def _grow(
    dice: random.Random, tips: list[_Tip], field: Field, faz: Faz
) -> list[tuple[complex, complex, float, bool]]:
    """Walks each vessel towards its goal, widest first. It thins fast where others supply."""
    winding, spacing = dice.uniform(0.05, 0.13), dice.uniform(0.22, 0.38)
    territory = dice.uniform(0.12, 0.17) * (field.side / 3) ** 0.5
    limits = faz.radii.tolist()
    waiting = [(-tip.diameter, number, tip) for number, tip in enumerate(tips)]
    heapq.heapify(waiting)
    count = len(waiting)
    owners: dict[tuple[float, float], int] = {}
    pieces = []

    def cell(point: complex) -> tuple[float, float]:
        return point.real // territory, point.imag // territory

    while waiting:
        _, number, (diameter, point, heading, artery, goal) = heapq.heappop(waiting)
        bend, side = 0.0, dice.choice((-1, 1))
        for step in range(250):
            pull = math.sin(cmath.phase(goal - point) - heading)
            bend = 0.35 * bend + dice.gauss(0, winding * min(1.5, (0.035 / diameter) ** 0.6))
            heading += bend + pull * (0.02 if diameter < 0.02 or goal else 0.06)
            end = point + cmath.rect(_STEP, heading)
            sector = int((cmath.phase(end) / (2 * math.pi) + 0.5) * len(limits)) % len(limits)
            if diameter < _THINNEST or abs(end) < limits[sector] + 0.01:
                break
            seen = field.holds(end, 0.1)
            if seen:
                pieces.append((point, end, diameter, artery))
            point = end
            ahead = cell(point + cmath.rect(1.5 * territory, heading))
            if owners.get(ahead, number) != number and not goal:
                diameter *= 0.84 if diameter < 0.028 else 0.95
            if diameter > 0.014:
                owners.setdefault(cell(point), number)
            diameter = min(diameter - 0.00012, 0.008 + (0.06 if goal else 0.03) * abs(point))
            if seen and diameter > 0.013 and step > 2 and dice.random() < _STEP / spacing:
                child = min(max(diameter * dice.uniform(0.3, 0.85), 0.012), 0.045)
                aside = heading + side * dice.uniform(0.6, 1.4)
                if cell(point + cmath.rect(2.5 * territory, aside)) in owners:
                    child = min(child, 0.015)
                heapq.heappush(waiting, (-child, count, _Tip(child, point, aside, artery)))
                heading -= side * 0.45 * (child / diameter) ** 2
                diameter = max(diameter**3 - 0.3 * child**3, 1e-9) ** (1 / 3)
                count, side = count + 1, -side
    return pieces


def capillary_mesh(
    rng: np.random.Generator, field: Field, faz: Faz, spacing: float, kept: float
) -> np.ndarray:
    """Winding capillaries [N, 4 points] along the edges of random cells.

    The cells are laid out around a small hole, which is then widened to the avascular zone, so
    that those near it stretch into arcs.

    Args:
        rng: The source of randomness.
        field: The region to cover.
        faz: The region to leave empty.
        spacing: The size of a cell.
        kept: The share of the edges that carry blood.
    """
    stretch = rng.uniform(1, 1.5) * np.array([1, 1 / 1.5])
    half = 0.5 * field.side * 1.1 + float(faz.radii.max()) * (field.centre != 0) * 0.5 + 0.1
    x, y = np.meshgrid(*(np.arange(-half, half, spacing * s) for s in rng.permutation(stretch)))
    sites = np.stack([x.ravel(), y.ravel()], 1) + rng.normal(0, 0.4 * spacing, (x.size, 2))
    triangles = Delaunay(sites)
    corners = (sites @ [1, 1j])[triangles.simplices].mean(1) + field.centre
    first, slot = np.nonzero(triangles.neighbors > np.arange(len(corners))[:, None])
    start, end = corners[first], corners[triangles.neighbors[first, slot]]
    keep = (rng.random(len(start)) < kept) & (np.abs(end - start) < 3 * spacing)
    points = start[keep, None] + (end - start)[keep, None] * np.linspace(0, 1, 4)
    for wavelength in (2.0, 2.7, 4.0, 6.0, 9.0):
        along = np.exp(2j * np.pi * rng.random())
        phase = 2 * np.pi * (points / along).real / (wavelength * spacing) + rng.uniform(0, 7)
        points = points + 0.055 * wavelength * spacing * 1j * along * np.sin(phase)
    hole = rng.uniform(0.35, 0.7) * float(faz.radii.mean())
    points = points[np.abs(points).max(1) > hole]
    angle, beyond = np.angle(points), np.maximum(np.abs(points) - hole, 0)
    return (faz.radius(angle) + beyond) * np.exp(1j * angle)
