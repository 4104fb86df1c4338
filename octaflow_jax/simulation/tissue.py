"""A patch of cortex as an ideal instrument would see it: no blur, no noise, even light.

The constants are calibrated so that images agree with real pairs; see docs/simulation.md.
"""

import dataclasses

import numpy as np
from scipy import ndimage

from octaflow_jax.simulation.capillaries import PIECES, grow_bed
from octaflow_jax.simulation.drawing import coverage, footprint
from octaflow_jax.simulation.noise import smooth_curve, smooth_field
from octaflow_jax.simulation.pial import grow_pial_trees
from octaflow_jax.simulation.trees import Vessels

TOP_SPEED = 65.0


@dataclasses.dataclass(frozen=True)
class Tissue:
    """Float32 maps [H, W].

    Attributes:
        speed: On the ODT scale; 0 outside vessels.
        axial_speed: Its part along the beam.
        signal: The OCTA signal of those vessels, about 1 in the widest.
        deep_signal: That of the capillaries beneath them, which ODT does not reach.
    """

    speed: np.ndarray
    axial_speed: np.ndarray
    signal: np.ndarray
    deep_signal: np.ndarray


def grow_tissue(
    rng: np.random.Generator, shape: tuple[int, int], size: float, awake: bool, speed_scale: float
) -> Tissue:
    """Grows veins, arteries, sometimes dural vessels, and two layers of capillaries."""
    calibre = rng.uniform(0.7, 1.15) * (0.9 if awake else 1)

    def trees(trunk: float, tip: float, density: float, meander: float) -> Vessels:
        return grow_pial_trees(
            rng,
            shape,
            size=size,
            trunk_radius=trunk * calibre,
            tip_radius=tip * calibre,
            density=density * rng.uniform(0.7, 1.4),
            meander=meander * rng.uniform(0.6, 1.3),
        )

    veins = trees(rng.uniform(10, 28), 9, 1.0, 0.33)
    arteries = trees(rng.uniform(6, 13), 6, 0.6, 0.3)
    supply = arteries.points[arteries.tips], veins.points[veins.tips]
    bed = grow_bed(rng, shape, size * rng.uniform(24, 38), size * rng.uniform(1.0, 1.3), supply)

    pace = rng.lognormal(0, 0.07) * (1.2 if awake else 1)
    bluntness = rng.uniform(2, 3.2)
    layers = [(veins, 1.0, False), (arteries, 1.05, False), (bed, 0.62, True)]
    if rng.random() < 0.35:
        layers.append((trees(7, 4, 0.05, 0.55), 0.7, False))
    maps = [
        _draw(rng, vessels, shape, size, pace * own, bluntness, speed_scale, is_bed)
        for vessels, own, is_bed in layers
    ]
    speed, axial_speed, signal = (np.maximum.reduce(each) for each in zip(*maps, strict=True))
    return Tissue(speed, axial_speed, signal, _deep_signal(rng, shape, size, awake))


def odt_scale(velocity: np.ndarray) -> np.ndarray:
    """Velocities, relative to a vessel of radius 1, as ODT readings before saturation.

    Murray's law makes velocity proportional to radius, but real readings grow much more slowly.
    """
    return 20 * velocity**0.52


def _draw(
    rng: np.random.Generator,
    vessels: Vessels,
    shape: tuple[int, int],
    size: float,
    pace: float,
    bluntness: float,
    speed_scale: float,
    is_bed: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The speed, the axial speed and the OCTA signal of one layer of vessels."""
    radius = vessels.radius / size
    steps = vessels.length / size
    # Each chain of nodes reads the random curves from a place of its own.
    branches = np.diff(vessels.parent, prepend=-2) != 1
    shift = vessels.sum_from_root(branches * rng.uniform(0, 0.6, len(steps)))
    if is_bed:
        shift = np.repeat(rng.uniform(0, 500, len(steps) // (PIECES + 1)), PIECES + 1)
    way = shift + vessels.sum_from_root(steps / (40 + 22 * radius))
    bands = shift + vessels.sum_from_root(steps / (rng.uniform(7, 13) + 1.6 * radius))

    vigour = np.exp(0.13 * smooth_curve(rng, way / 2))
    peak = odt_scale(vessels.velocity / size) * pace * vigour
    dive = 0 if is_bed else np.exp(-vessels.distance_to_tip() / (size * (4 + 2 * radius)))
    slope = 0.55 * smooth_curve(rng, way)
    slope += np.sign(slope) * (0.1 + 0.8 * dive)
    brightness = peak / (peak + 20) * 1.25 * np.exp(0.035 * smooth_curve(rng, way * 1.5))
    # A diving vessel lies along the beam and shines, which shows most in the thinnest.
    glint = 0.75 / (1 + (radius / 2.2) ** 2) + 0.03

    hits = footprint(vessels, shape, margin=1.0)
    place = hits.distance / hits.take(vessels.radius + 0.35)
    profile = np.maximum(1 - 0.8 * place ** np.float32(bluntness), 0)
    flowing = hits.take(peak) * profile * np.clip(2 * coverage(vessels, hits), 0, 1)
    strongest = hits.paint(flowing)
    top = hits.where((flowing == strongest.ravel()[hits.pixel]) & (flowing > 0))
    tilt = top.interpolate(slope) + 0.7 * smooth_curve(rng, top.interpolate(bands))
    cosine = top.paint(np.abs(np.sin(np.clip(1.25 * tilt, -1.57, 1.57))))

    lumen = hits.paint(hits.take(vessels.radius) - hits.distance) > 0
    reading = _saturate(strongest * np.float32(speed_scale))
    wall = np.clip((hits.take(vessels.radius) + 1 - hits.distance) / 1.5, 0, 1)
    signal = hits.paint(hits.take(brightness) * wall * (1 - 0.25 * np.minimum(place, 1) ** 3))
    signal *= 1 + top.paint(top.take(glint)) * (cosine - 0.6)
    return reading * lumen, reading * cosine, signal


def _saturate(speed: np.ndarray) -> np.ndarray:
    return speed / np.sqrt(np.sqrt(1 + np.square(np.square(speed / TOP_SPEED))))


def _deep_signal(
    rng: np.random.Generator, shape: tuple[int, int], size: float, awake: bool
) -> np.ndarray:
    """Capillaries that fade in and out of focus, over a haze of unresolved ones."""
    spacing = size * (rng.uniform(11, 17) if awake else rng.uniform(13, 22))
    bed = grow_bed(rng, shape, spacing, 1.0)
    # They are too thin and too many to outline: dots along them are summed, then blurred.
    start = bed.points[bed.parent]
    dots = start + np.array([0.17, 0.5, 0.83])[:, None, None] * (bed.points - start)
    weight = bed.length / 3 * bed.radius**2 * rng.lognormal(0, 0.45, len(start))
    rows, columns = np.rint(dots).astype(np.intp).transpose(2, 0, 1)
    seen = (rows >= 0) & (rows < shape[0]) & (columns >= 0) & (columns < shape[1])
    pixels = (rows * shape[1] + columns)[seen]
    lines = np.bincount(pixels, np.tile(weight, (3, 1))[seen], shape[0] * shape[1])
    width = size * rng.uniform(0.8, 1.3)
    lines = ndimage.gaussian_filter(lines.reshape(shape).astype(np.float32), width, truncate=2.5)
    lines *= np.float32(2.5 * width) * np.exp(0.4 * smooth_field(rng, shape, 45 * size))
    return lines / (1 + lines)
