"""Vessel density in regions around the FAZ: the ETDRS fields and the 300 µm ring.

A density is None where the scan holds too little of the region.
"""

import math

import numpy as np
from scipy import ndimage

from octaflow_jax.biomarkers.faz import Zone
from octaflow_jax.biomarkers.scale import Spacing

RADII_MM = (0.5, 1.5, 3.0)
RING_MM = 0.3
LEAST_SEEN = 0.9
"""The share of a region that must lie in the scan and not be ignored."""
RINGS = ("inner", "outer")
SIDES = ("superior", "inferior", "left", "right")
"""Left and right are the image's."""


def etdrs_densities(
    vessels: np.ndarray, valid: np.ndarray, spacing_mm: Spacing, centre_mm: np.ndarray
) -> dict[str, float | None]:
    """Keyed `centre`, and each of `RINGS` alone and as `<ring>_<side>`."""
    down, right = (
        ((np.arange(pixels) + 0.5) * size - middle).astype(np.float32)
        for pixels, size, middle in zip(vessels.shape, spacing_mm, centre_mm, strict=True)
    )
    box = tuple(slice(*np.searchsorted(at, (-RADII_MM[2], RADII_MM[2]))) for at in (down, right))
    down, right, vessels, valid = down[box[0], None], right[box[1]], vessels[box], valid[box]
    squared = down**2 + right**2
    upright = np.abs(down) >= np.abs(right)
    sides = [upright & (down < 0), upright & (down > 0)]
    sides += [~upright & (right < 0), ~upright & (right > 0)]

    def density(region: np.ndarray, area_mm2: float) -> float | None:
        return _density(vessels, region & valid, area_mm2 / (spacing_mm[0] * spacing_mm[1]))

    densities = {"centre": density(squared < RADII_MM[0] ** 2, math.pi * RADII_MM[0] ** 2)}
    for name, inner, outer in zip(RINGS, RADII_MM[:-1], RADII_MM[1:], strict=True):
        ring, area = (squared >= inner**2) & (squared < outer**2), math.pi * (outer**2 - inner**2)
        densities[name] = density(ring, area)
        for side, quadrant in zip(SIDES, sides, strict=True):
            densities[f"{name}_{side}"] = density(ring & quadrant, area / 4)
    return densities


def horizontal_sides(eye: str) -> dict[str, str]:
    """The side of the image that is nasal, and temporal, in the eye "OD" or "OS"."""
    nasal, temporal = {"OD": ("right", "left"), "OS": ("left", "right")}[eye]
    return {"nasal": nasal, "temporal": temporal}


def ring_density(vessels: np.ndarray, valid: np.ndarray, zone: Zone) -> float | None:
    """FD-300: the density within 300 µm outside a zone whose spacing is in mm."""
    reach = [math.ceil(RING_MM / size) + 1 for size in zone.spacing]
    outside = ~np.pad(zone.mask, [(pad, pad) for pad in reach])
    # The zone's edge lies a little beyond the centres of its outermost pixels.
    distance = ndimage.distance_transform_edt(outside, zone.spacing) - min(zone.spacing) / 4
    ring = outside & (distance <= RING_MM)
    in_image, in_ring = [], []
    for box, pad, side in zip(zone.box, reach, vessels.shape, strict=True):
        start, stop = max(box.start - pad, 0), min(box.stop + pad, side)
        in_image.append(slice(start, stop))
        in_ring.append(slice(start - box.start + pad, stop - box.start + pad))
    seen = ring[tuple(in_ring)] & valid[tuple(in_image)]
    return _density(vessels[tuple(in_image)], seen, int(ring.sum()))


def _density(vessels: np.ndarray, seen: np.ndarray, whole: float) -> float | None:
    pixels = np.count_nonzero(seen)
    return np.count_nonzero(vessels & seen) / pixels if pixels > LEAST_SEEN * whole else None
