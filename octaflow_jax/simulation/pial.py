"""The layout of the arteries and veins on the surface of the mouse cortex."""

import numpy as np

from octaflow_jax.simulation.trees import Vessels, grow_trees


def grow_pial_trees(
    rng: np.random.Generator,
    shape: tuple[int, int],
    *,
    size: float,
    trunk_radius: float,
    tip_radius: float,
    density: float,
    meander: float,
) -> Vessels:
    """Trunks that enter the image from its sides, and branches that end by diving.

    Args:
        rng: The source of the layout.
        shape: Of the image.
        size: Scales every length, as a change of magnification does.
        trunk_radius: Of the thickest trunk, where it leaves the image.
        tip_radius: Of the thickest branch that dives within the image.
        density: Scales the number of branches.
        meander: See `grow_trees`.
    """
    extent = np.array(shape, float)
    margin = 40 * size
    area = (extent + 2 * margin).prod() / size**2

    trunks = max(1, round(np.sqrt(area) / 330 * rng.uniform(0.6, 1.4)))
    through = rng.uniform(0.1, 0.9, (trunks, 2)) * extent
    angle = rng.uniform(0, 2 * np.pi) + rng.normal(0, 0.6, trunks)
    angle += np.pi * (rng.random(trunks) < 0.35)
    direction = np.stack([np.sin(angle), np.cos(angle)], 1)
    roots = _exit(through, -direction, extent, margin)
    # Some trunks cross the image to supply tissue beyond it; the others end inside.
    crosses = rng.random(trunks) < 0.6
    ends = np.where(crosses[:, None], _exit(through, direction, extent, margin), through)
    widest = min(trunk_radius * size, 0.08 * min(shape))
    trunk_radii = np.maximum(widest * 0.6 ** (np.arange(trunks) % 3), 1.5 * size)
    trunk_radii = np.where(crosses, trunk_radii, np.minimum(trunk_radii, tip_radius * size))

    count = max(3, round(density * area / 7000))
    tips = rng.random((count, 2)) * (extent + 2 * margin) - margin
    rank = np.arange(count) / count
    radii = size * np.maximum(tip_radius * (1 + 24 * rank) ** -0.52, 1.1)
    radii *= rng.lognormal(0, 0.15, count)
    radii = np.concatenate([trunk_radii, np.minimum(radii, widest)])
    return grow_trees(
        rng,
        roots,
        np.concatenate([ends, tips]),
        radii,
        step=size * np.clip(1.6 * radii / size, 5, 14),
        meander=meander,
        wavelength=45 * size,
        alignment=rng.uniform(0.5, 2.5),
    )


def scatter_penetrators(rng: np.random.Generator, shape: tuple[int, int], size: float) -> Vessels:
    """Stubs of two nodes each: small vessels that run along the beam and are seen end-on."""
    count = 1 + int(rng.uniform(0.3, 1.5) * shape[0] * shape[1] / (3500 * size**2))
    starts = rng.random((count, 2)) * shape
    ends = starts + size * rng.normal(0, (2, 3.5), (count, 2))
    radii = size * rng.lognormal(0.35, 0.3, count)
    parent = np.tile(np.arange(count), 2)
    return Vessels(np.concatenate([starts, ends]), parent, np.tile(radii**3, 2))


def _exit(
    points: np.ndarray, direction: np.ndarray, extent: np.ndarray, margin: float
) -> np.ndarray:
    """Where rays from `points` leave the image and its margin."""
    wall = np.where(direction > 0, extent + margin, -margin)
    steps = np.abs(wall - points) / np.maximum(np.abs(direction), 1e-9)
    return points + direction * steps.min(1, keepdims=True)
