"""A patch of cortex as an ideal instrument would see it: no blur, no noise, even light.

The constants are calibrated so that images agree with real pairs; see docs/simulation.md.
"""

import dataclasses

import numpy as np
from PIL import Image
from scipy import ndimage

from octaflow_jax.simulation.capillaries import grow_bed
from octaflow_jax.simulation.drawing import footprint
from octaflow_jax.simulation.noise import grain, smooth_curve, smooth_field
from octaflow_jax.simulation.pial import grow_pial_trees, scatter_penetrators
from octaflow_jax.simulation.trees import Vessels

TOP_SPEED = 68.0
"""ODT readings level off towards this."""

LEAST_RADIUS = 1.0
"""Thinner capillaries are not resolved: they show faintly in both images, but not in the truth."""

RIM = 4.0
"""How far beyond a vessel's lumen its OCTA signal reaches, in pixels at the usual scale."""


@dataclasses.dataclass(frozen=True)
class Tissue:
    """Float32 maps [H, W].

    Attributes:
        speed: On the ODT scale; 0 outside vessels.
        axial_speed: Its part along the beam.
        signal: The OCTA signal of those vessels, about 1 in the widest.
        deep_signal: That of the capillaries beneath them, which ODT barely reaches.
        perfusion: The slow variation of flow from region to region, about 1.
        arousal: A number from 0, deeply anesthetized, to 1, awake. The higher, the faster the
            flow and the more capillaries carry it.
    """

    speed: np.ndarray
    axial_speed: np.ndarray
    signal: np.ndarray
    deep_signal: np.ndarray
    perfusion: np.ndarray
    arousal: float


@dataclasses.dataclass(frozen=True)
class _Scene:
    """What all layers of vessels in one patch share. Maps are [H, W].

    Attributes:
        size: Scales every length.
        speed_scale: Scales speeds, and not the signal.
        bluntness: The exponent of the speed profile: 2 is a parabola.
        softness: The width of a vessel's edge in OCTA, in rims.
        perfusion: A slow variation of speed from region to region.
        unevenness: Fine noise that makes walls and bands ragged.
        relief: Scales the vessels' tilt towards the beam.
    """

    shape: tuple[int, int]
    size: float
    speed_scale: float
    bluntness: float
    softness: float
    perfusion: np.ndarray
    unevenness: np.ndarray
    relief: float = 1.0


def grow_tissue(
    rng: np.random.Generator,
    shape: tuple[int, int],
    size: float,
    arousal: float,
    speed_scale: float,
) -> Tissue:
    """Grows veins, arteries, sometimes dural vessels, and two layers of capillaries."""
    calibre = rng.uniform(0.62, 1.1)

    def trees(trunk: float, tip: float, density: float, meander: float) -> Vessels:
        return grow_pial_trees(
            rng,
            shape,
            size=size,
            trunk_radius=trunk * calibre,
            tip_radius=tip * calibre,
            density=density * rng.uniform(0.65, 1.2) / calibre,
            meander=meander * rng.uniform(0.6, 1.2),
        )

    veins = trees(rng.uniform(12, 30), 9, 2.7, 0.33)
    arteries = trees(rng.uniform(6, 13), 6.5, 1.2, 0.3)
    supply = arteries.points[arteries.tips], veins.points[veins.tips]
    bed = grow_bed(
        rng,
        shape,
        size * rng.uniform(32, 48) * (1 - 0.25 * arousal),
        size * rng.uniform(0.9, 1.15),
        supply,
    )

    scene = _Scene(
        shape,
        size,
        speed_scale * rng.lognormal(0, 0.05) * (0.95 + 0.6 * arousal),
        bluntness=rng.uniform(2, 3),
        softness=rng.uniform(1.8, 2.7),
        perfusion=_perfusion(rng, veins, shape, size),
        unevenness=grain(rng, shape, 2.2 * size, 3.2 * size),
    )
    layers = [_draw(rng, scene, veins, 1), _draw(rng, scene, arteries, 1)]
    layers.append(_draw(rng, scene, bed, 0.72, dives=False))
    layers.append(_draw(rng, scene, scatter_penetrators(rng, shape, size), 1.1))
    if rng.random() < 0.6:
        # Dural vessels wind, rarely branch, and lie so level that they nearly vanish from ODT.
        dura = dataclasses.replace(scene, relief=rng.uniform(0.1, 0.35))
        layers.append(_draw(rng, dura, trees(7, 5, 0.03, 0.6), 1))
    speed, axial_speed, signal = (np.maximum.reduce(maps) for maps in zip(*layers, strict=True))
    deep_signal = _deep_signal(rng, scene, arousal)
    return Tissue(speed, axial_speed, signal, deep_signal, scene.perfusion, arousal)


def odt_scale(velocity: np.ndarray) -> np.ndarray:
    """Velocities, relative to a vessel of radius 1, as ODT readings before they level off.

    Murray's law makes velocity proportional to radius, but real readings grow more slowly.
    """
    return 19.3 * velocity**0.535


def cross_section(place: np.ndarray, radius: np.ndarray, bluntness: float = 2.5) -> np.ndarray:
    """Speed relative to the centre, at `place` from 0 (the centre) to 1 (the wall).

    Cells fill a capillary and move as a plug; the wider the vessel, the nearer to a parabola.
    """
    return 1 - 0.76 * radius**2 / (radius**2 + 4) * place ** np.float32(bluntness)


def _perfusion(
    rng: np.random.Generator, veins: Vessels, shape: tuple[int, int], size: float
) -> np.ndarray:
    """Flow is livelier in some regions than in others, and most of all around the large veins."""
    cell = 16
    edges = [np.arange(-4, side / cell + 5) * cell for side in shape]
    area = np.histogramdd(veins.points, edges, weights=2 * veins.radius * veins.length)[0]
    share = ndimage.gaussian_filter(area / cell**2, 45 * size / cell)
    share = Image.fromarray(share[4:-4, 4:-4].astype(np.float32))
    share = np.asarray(share.resize(shape[::-1], Image.Resampling.BILINEAR))
    return np.exp(0.75 * (share.clip(0, 0.5) - 0.22) + 0.13 * smooth_field(rng, shape, 150 * size))


def _draw(
    rng: np.random.Generator, scene: _Scene, vessels: Vessels, pace: float, dives: bool = True
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The speed, the axial speed and the OCTA signal of one layer of vessels."""
    radius, steps = vessels.radius / scene.size, vessels.length / scene.size
    way = _phase(rng, vessels, steps / (45 + 20 * radius))
    bands = _phase(rng, vessels, steps / (rng.uniform(8, 14) + 1.7 * radius))
    peak = odt_scale(vessels.velocity / scene.size) * pace
    peak *= np.exp(0.12 * smooth_curve(rng, way / 2))

    # A vessel's tilt towards the beam has a slow part, an undulation, and a dive at each tip.
    dive = np.exp(-vessels.distance_to_tip() / (scene.size * (2 + 2 * radius))) if dives else 0
    slope = 0.68 * smooth_curve(rng, way)
    slope += np.sign(slope) * (0.6 * dive + 0.035 * np.clip(radius - 10, 0, 14))
    slope *= radius / (radius + 0.5)
    # Real ODT reads a little higher in vessels that run along the rows.
    down = (vessels.points - vessels.points[vessels.parent])[:, 0]
    slope *= 1.2 - 0.4 * (down / np.maximum(vessels.length, 1e-6)) ** 2

    hits = footprint(vessels, scene.shape, margin=RIM * scene.size)
    unevenness = scene.unevenness.ravel()[hits.pixel]
    wall = hits.take(vessels.radius) + unevenness.clip(-1.5, 1.5) * np.float32(0.3 * scene.size)
    depth = wall - hits.distance
    place = np.minimum(hits.distance / np.maximum(wall, 0.5), 1)
    centre = hits.take(peak) * scene.perfusion.ravel()[hits.pixel]
    profile = cross_section(place, hits.take(radius), scene.bluntness) * (depth > 0)
    flowing = _level_off(centre * np.float32(scene.speed_scale)) * profile
    speed = hits.paint(flowing)

    # Where vessels overlap, the fastest sets the tilt.
    top = hits.where((flowing == speed.ravel()[hits.pixel]) & (depth > 0))
    tilt = top.interpolate(slope) + 0.55 * smooth_curve(rng, top.interpolate(bands))
    tilt += 0.13 * scene.unevenness.ravel()[top.pixel]
    # The beam is a cone, so even a level vessel has some speed along it.
    cosine = top.paint(
        np.hypot(0.99 * np.sin(np.clip(1.2 * scene.relief * tilt, -1.57, 1.57)), 0.12)
    )

    brightness = centre / (centre + 17) * hits.take(np.exp(0.045 * smooth_curve(rng, way * 1.5)))
    rim = np.minimum(1.0 * scene.size + 0.38 * wall, (RIM - 0.3) * scene.size)
    edge = np.clip((depth + rim) / (rim * np.float32(scene.softness)), 0, 1)
    signal = hits.paint(1.16 * brightness * edge * (2 - edge) * (1 - 0.12 * place**2))
    # A tilted vessel is deeper along the beam and shines, which shows most in the thinnest.
    glint = 0.85 / (1 + (radius / 2.2) ** 3) + 0.025
    signal *= 1 + 1.3 * ndimage.uniform_filter(
        top.paint(top.take(glint)) * (cosine - 0.55 * scene.relief), 3
    )
    resolved = hits.paint((depth > 0) & (hits.take(radius) >= LEAST_RADIUS))
    return speed * resolved, speed * cosine, signal


def _phase(rng: np.random.Generator, vessels: Vessels, advance: np.ndarray) -> np.ndarray:
    """Where each node reads a random curve: on from its parent, with a jump at each branching."""
    nodes = np.arange(len(advance))
    jumps = (vessels.parent != nodes - 1) * rng.uniform(0, 0.6, len(nodes))
    at_root = vessels.parent == nodes
    starts = at_root[vessels.parent] * rng.uniform(0, 500, len(nodes))[vessels.parent]
    return np.where(at_root, starts, vessels.sum_from_root(advance + jumps + starts))


def _level_off(speed: np.ndarray) -> np.ndarray:
    return np.minimum(speed / np.sqrt(np.sqrt(1 + np.square(np.square(speed / TOP_SPEED)))), 65.5)


def _deep_signal(rng: np.random.Generator, scene: _Scene, arousal: float) -> np.ndarray:
    """Capillaries that fade in and out of focus."""
    (rows, columns), size = scene.shape, scene.size
    spacing = size * rng.uniform(12, 19) * (1 - 0.3 * arousal)
    stretch = rng.uniform(1, 1.5)
    bed = grow_bed(rng, (rows, int(columns / stretch)), spacing, 1.0)
    # They are too thin and too many to outline: dots along them are summed, then blurred.
    start = bed.points[bed.parent]
    dots = start + np.array([0.17, 0.5, 0.83])[:, None, None] * (bed.points - start)
    weight = bed.length / 3 * bed.flow * rng.lognormal(-0.3, 0.55, len(start))
    row, column = np.rint(dots * (1, stretch)).astype(np.intp).transpose(2, 0, 1)
    seen = (row >= 0) & (row < rows) & (column >= 0) & (column < columns)
    lines = np.bincount(
        (row * columns + column)[seen], np.tile(weight, (3, 1))[seen], rows * columns
    )
    width = size * rng.uniform(0.7, 1.3)
    lines = lines.reshape(rows, columns).astype(np.float32)
    lines = ndimage.gaussian_filter(lines, (width, 1.3 * width), truncate=2.5)
    lines *= np.float32(3 * width) * np.exp(0.35 * smooth_field(rng, scene.shape, 35 * size))
    lines *= 1.1 * scene.perfusion**2
    return lines / (1 + lines)
