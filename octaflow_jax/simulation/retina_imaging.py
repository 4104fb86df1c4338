"""What a clinical device makes of the retina's flow signal: blur, speckle, shadows and motion."""

import numpy as np
from scipy import ndimage

from octaflow_jax.simulation import noise


def acquire(
    rng: np.random.Generator, signal: np.ndarray, masks: dict[str, np.ndarray], *, deep: bool
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The uint8 scan of a square `signal`, and `masks` moved along with any eye movement."""
    size = len(signal)
    poor = rng.beta(1.2, 2.2)  # 0 is an averaged, well-focused scan and 1 a barely usable one.

    def grain() -> np.ndarray:
        return noise.grain(rng, (size, size), *rng.uniform(0.3, 0.65, 2))

    image = ndimage.gaussian_filter(signal, rng.uniform(0.25, 0.6) + 0.6 * poor * rng.random())
    speckle = rng.uniform(0.12, 0.3) + (0.7 if deep else 0.4) * poor
    image = image * np.exp(speckle * np.clip(1.2 - image, 0.3, 1) * grain())
    image = image * _illumination(rng, size, poor)
    floor = np.full((size, 1), rng.uniform(0.01, 0.05) + 0.1 * poor * rng.random())
    floor *= np.exp(rng.uniform(0, 0.4) * rng.standard_normal((size, 1)))
    for row in rng.integers(size, size=rng.poisson(2 * poor)):
        floor[row : row + rng.integers(1, 3)] += rng.uniform(0.1, 0.5)
    image = np.hypot(image, floor * np.exp(rng.uniform(0.3, 0.7) * grain()))

    black = np.percentile(image, rng.uniform(0, 25) * rng.random()) * rng.uniform(0.4, 1.1)
    white = np.percentile(image, 100 - min(rng.lognormal(), 12)) * rng.uniform(0.85, 1.1)
    image = np.clip((image - black) / (white - black), 0, 1) ** rng.lognormal(0, 0.22)
    octa = np.round(255 * image).astype(np.uint8)

    shifts = np.zeros(size, int)
    for row in rng.integers(size, size=rng.poisson(1.2 * poor)):
        shifts[row:] += round(rng.normal(0, 0.012 * size))
    columns = np.abs(np.arange(size) + shifts[:, None])
    columns = np.minimum(columns, 2 * (size - 1) - columns)
    moved = {name: np.take_along_axis(mask, columns, 1) for name, mask in masks.items()}
    return np.take_along_axis(octa, columns, 1), moved


def _illumination(rng: np.random.Generator, size: int, poor: float) -> np.ndarray:
    """Vignetting, the shadows of floaters, and the steps and flicker between lines."""
    uneven = noise.smooth_field(rng, (size, size), size * rng.uniform(0.25, 0.7))
    gain = np.exp((0.05 + 0.35 * poor) * uneven)
    y, x = np.ogrid[0 : 1 : size * 1j, 0 : 1 : size * 1j]
    for _ in range(rng.poisson(poor)):
        (top, left), (tall, wide) = rng.random(2), rng.uniform(0.03, 0.15, 2)
        shadow = np.exp(-(((y - top) / tall) ** 2) - ((x - left) / wide) ** 2)
        gain = gain * (1 - rng.uniform(0.4, 0.9) * shadow)
    lines = np.exp(0.15 * poor * rng.standard_normal((size, 1)))
    for row in rng.integers(size, size=rng.poisson(poor)):
        lines[row:] *= rng.lognormal(0, 0.35)
    return gain * lines / np.median(gain * lines)
