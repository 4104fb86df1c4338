"""What the instrument makes of the tissue: blur, speckle, uneven light and motion."""

import numpy as np
from scipy import ndimage

from octaflow_jax.simulation.noise import grain, smooth_curve, smooth_field
from octaflow_jax.simulation.tissue import Tissue

FLOOR = 4.45
"""What ODT reads where nothing flows."""


def angiogram(
    rng: np.random.Generator, tissue: Tissue, awake: bool, contrast: float, variety: float
) -> np.ndarray:
    """The uint8 OCTA image."""
    shape = (tissue.signal.shape[0], tissue.signal.shape[1])

    def varied(typical: float, spread: float) -> float:
        return float(typical * np.exp(variety * spread * rng.uniform(-1.7, 1.7)))

    light = smooth_field(rng, shape, rng.uniform(150, 400)).clip(-2.5, 1.2)
    blur = varied(0.8, 0.2)
    sharp = ndimage.gaussian_filter(tissue.signal, (blur, 1.4 * blur), truncate=2.5)
    halo = ndimage.uniform_filter(ndimage.uniform_filter(sharp, 7), 11)
    # Where the light is poor the focus is too.
    vessels = sharp + np.clip(0.12 - 0.12 * light, 0, 0.6) * (halo - sharp)
    background = varied(0.075 + 0.13 * tissue.arousal, 0.2) * tissue.perfusion**2
    background *= np.exp(0.15 * smooth_field(rng, shape, 120))
    background += varied(0.42 + 0.08 * tissue.arousal, 0.1) * tissue.deep_signal
    background += varied(0.42, 0.15) * halo
    background *= 1 - 0.45 * np.minimum(halo, 1)
    if awake or rng.random() < 0.25:
        stripes = _stripes(rng, shape, varied(0.9 if awake else 0.3, 0.3))
        background += stripes * np.maximum(1 - background, 0)
    signal = _blend(vessels, background) + _specks(rng, shape) * np.maximum(1 - vessels, 0)

    # Few cells cross a small vessel during a scan, so middling signals are the most mottled.
    coarseness = varied(1, 0.15)
    mottle = grain(rng, shape, 0.8 * coarseness, 1.7 * coarseness)
    signal += varied(0.36, 0.2) * signal * np.maximum(0.85 - signal, 0.05) * mottle
    speckle = grain(rng, shape, 0.36 * coarseness, varied(0.85, 0.1) * coarseness)
    signal += varied(0.085, 0.16) * np.sqrt(signal.clip(0, 0.6) + 0.03) * speckle
    signal += varied(0.017, 0.25) * _streaks(rng, shape)
    signal *= np.exp(varied(0.04 + 0.035 * tissue.arousal, 0.3) * light)

    grey = varied(191 - 16 * tissue.arousal, 0.04) * np.maximum(signal, 0) ** varied(1.0, 0.06)
    grey += variety * rng.uniform(-5, 5)
    return np.rint(100 + contrast * (grey - 100)).clip(0, 255).astype(np.uint8)


def doppler(rng: np.random.Generator, tissue: Tissue) -> np.ndarray:
    """The ODT image, in units of speed."""
    shape = (tissue.speed.shape[0], tissue.speed.shape[1])
    # Rows are scanned in turn, so the heartbeat shows as a ripple from row to row.
    pulse = 1 + 0.07 * smooth_curve(rng, np.arange(shape[0]) / rng.uniform(2, 6))[:, None]
    blur = 0.6 + 0.3 * tissue.arousal
    axial = ndimage.gaussian_filter(tissue.axial_speed, (blur, 1.7 * blur), truncate=2.5) * pulse
    # Light that is scattered twice lends a vessel's surroundings some of its reading.
    axial = np.maximum(axial, 0.8 * ndimage.uniform_filter(ndimage.uniform_filter(axial, 5), 7))
    noise = grain(rng, shape, 0.3, 1.2)
    axial += noise * 0.45 * np.sqrt(axial)
    mottle = grain(rng, shape, 1.2, 2)
    axial *= 1 + mottle.clip(-2, 2) * 4 / (10 + axial) * np.exp(-axial / 40)
    faint = (5 + 24 * tissue.arousal) * tissue.deep_signal**2 * np.exp(0.45 * mottle)
    faint = 20 * np.tanh(faint / 20 * np.exp(0.35 * smooth_field(rng, shape, 60)))
    floor = FLOOR * (0.98 + 0.06 * tissue.arousal) + 0.36 * rng.standard_normal(shape, np.float32)
    return _blend(floor, axial, faint)


def scanned_region(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    """A mask that leaves out a margin, and holes or frames, as in a mosaic or a marked scan."""
    rows, columns = np.ogrid[: shape[0], : shape[1]]
    scanned = np.ones(shape, bool)
    for _ in range(rng.integers(1, 4)):
        down, across = rows - rng.uniform(0, shape[0]), columns - rng.uniform(0, shape[1])
        height, width = np.exp(rng.uniform(-3.5, -1, 2)) * shape
        inside = np.minimum(height - np.abs(down), width - np.abs(across))
        scanned &= (inside < 0) | (inside > rng.choice([rng.uniform(2, 14), np.inf]))
    angle = rng.integers(4) * np.pi / 2 + rng.choice([0, rng.normal(0, 0.4)])
    depth = (rows / shape[0] - 0.5) * np.sin(angle) + (columns / shape[1] - 0.5) * np.cos(angle)
    return scanned & (depth < rng.uniform(0.15, 0.5))


def _blend(*parts: np.ndarray) -> np.ndarray:
    """A soft maximum: in a projection through depth, the strongest signal dominates."""
    return np.cbrt(sum(part * part * part for part in parts))


def _stripes(rng: np.random.Generator, shape: tuple[int, int], strength: float) -> np.ndarray:
    """Rows that the animal's motion has brightened, in bursts, mostly one or two at a time."""
    restless = np.exp(smooth_curve(rng, np.arange(shape[0]) / 40))
    moved = rng.random(shape[0]) < rng.uniform(0.02, 0.12) * restless
    level = moved * rng.exponential(0.16 * strength, shape[0])
    for _ in range(rng.poisson(shape[0] / 400)):
        first = rng.integers(shape[0])
        rows = level[first : first + rng.integers(2, 9)]
        rows += rng.uniform(0.15, 0.6) * strength * rng.uniform(0.6, 1, len(rows))
    along = rng.uniform(0, 500, (shape[0], 1)) + np.arange(shape[1]) / 350
    fading = 1 + 0.3 * smooth_curve(rng, along)
    return np.clip(level[:, None].astype(np.float32) * fading, 0, 0.8)


def _streaks(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    """Noise that holds for tens of pixels along a row and is new in each row."""
    return smooth_curve(rng, rng.uniform(0, 500, (shape[0], 1)) + np.arange(shape[1]) / 25)


def _specks(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    """Bright dots from single cells and reflections, which ODT does not show."""
    specks = np.zeros(shape, np.float32)
    count = int(specks.size * rng.uniform(0, 2.5e-3))
    rows, columns = rng.integers(shape[0] - 1, size=count), rng.integers(shape[1] - 3, size=count)
    level = rng.exponential(0.16, count).clip(0, 0.7)
    for (down, across), weight in np.ndenumerate([[0.5, 1, 1, 0.5], [0.3, 0.6, 0.6, 0.3]]):
        specks[rows + down, columns + across] += weight * level
    return specks
