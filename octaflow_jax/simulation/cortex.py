"""Synthetic OCTA/ODT pairs of the mouse cortex, with their true speed and vessels."""

import dataclasses

import numpy as np

from octaflow_jax.errors import InputError
from octaflow_jax.simulation import imaging
from octaflow_jax.simulation.tissue import grow_tissue

STATES = ("anesthetized", "awake", "mixed")


@dataclasses.dataclass(frozen=True)
class Pair:
    """A synthetic scan and its truth, each [H, W].

    Attributes:
        octa: uint8.
        odt: uint16, speed × 1000 as ODT measures it: in bands, above a noise floor.
        speed: float32, what ODT would read with the beam along the flow; 0 outside vessels.
        vessels: bool, the lumen of the vessels within the depth that ODT reaches.
        state: `anesthetized` or `awake`.
    """

    octa: np.ndarray
    odt: np.ndarray
    speed: np.ndarray
    vessels: np.ndarray
    state: str


def simulate_pair(
    seed: int,
    shape: tuple[int, int] = (500, 1000),
    state: str = "anesthetized",
    *,
    contrast: float = 1.0,
    vessel_size: float = 1.0,
    speed_scale: float = 1.0,
    variety: float = 1.0,
) -> Pair:
    """Generates one pair. The same arguments give the same pair.

    Args:
        seed: Chooses the animal and the instrument's settings.
        shape: Rows and columns.
        state: `anesthetized`; `awake`, with faster flow, a denser background and motion stripes;
            or `mixed`, for either at random.
        contrast: Scales the OCTA image's grey levels about their middle.
        vessel_size: Scales the anatomy, as a change of magnification does.
        speed_scale: Scales the speeds, and leaves the OCTA image as it is.
        variety: How far scans stray from a typical one in scale, contrast, noise and
            illumination. 1 is about the spread of one lab's scans. Above 1, some scans also have
            blank margins, as mosaics do, or were scanned by columns.
    """
    if state not in STATES:
        raise InputError(f"state must be one of {', '.join(STATES)}, not {state!r}")
    if seed < 0:
        raise InputError(f"seed must not be negative, but is {seed}")
    if min(shape) < 32:
        raise InputError(f"a scan must be at least 32×32 pixels, not {shape[0]}×{shape[1]}")
    for name, value, low, high in (
        ("contrast", contrast, 0.1, 4),
        ("vessel_size", vessel_size, 0.4, 4),
        ("speed_scale", speed_scale, 0.1, 4),
        ("variety", variety, 0, 4),
    ):
        if not low <= value <= high:
            raise InputError(f"{name} must be between {low} and {high}, not {value}")

    choices, anatomy, optics, doppler = np.random.default_rng(seed).spawn(4)
    unusual = 0.08 * (variety - 1)
    turned = choices.random() < unusual / 2
    shape = (shape[1], shape[0]) if turned else (shape[0], shape[1])
    awake = {"anesthetized": False, "awake": True, "mixed": choices.random() < 0.5}[state]
    size = float(vessel_size * np.exp(0.1 * variety * choices.uniform(-1.7, 1.7)))
    arousal = choices.uniform(0.5, 1) if awake else choices.uniform(0, 0.5)
    tissue = grow_tissue(anatomy, shape, size, arousal, speed_scale)
    octa = imaging.angiogram(optics, tissue, awake, contrast, variety)
    odt = imaging.doppler(doppler, tissue)
    speed = tissue.speed
    if choices.random() < unusual:
        scanned = imaging.scanned_region(choices, shape)
        octa, speed = octa * scanned, speed * scanned
        odt = np.where(scanned, odt, imaging.FLOOR)
    odt = np.rint(odt * 1000).clip(1, 65535).astype(np.uint16)
    if turned:
        octa, odt, speed = (np.ascontiguousarray(image.T) for image in (octa, odt, speed))
    return Pair(octa, odt, speed, speed > 0, "awake" if awake else "anesthetized")
