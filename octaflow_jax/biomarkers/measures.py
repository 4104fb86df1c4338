"""All biomarkers of one scan, from its masks."""

import dataclasses
import math
from collections.abc import Mapping

import numpy as np
from scipy import ndimage

from octaflow_jax.biomarkers import columns, faz, regions, scale
from octaflow_jax.biomarkers.grid import GRID_UM, check_grid
from octaflow_jax.biomarkers.network import Network, measure_network
from octaflow_jax.errors import InputError


@dataclasses.dataclass(frozen=True)
class Measurement:
    """The biomarkers of one scan.

    Attributes:
        values: By column; None where a measure does not exist.
        missing: The reason for each None.
        networks: By mask, the graph, box counts and directions behind the vessel measures.
        zone: The FAZ, in mm if there is a scale and else in pixels.
        fields: The ETDRS densities by the image's sides, whichever eye it shows.
    """

    values: dict[str, float | None]
    missing: dict[str, str]
    networks: dict[str, Network]
    zone: faz.Zone | None
    fields: dict[str, float | None]


def measure(
    masks: Mapping[str, np.ndarray],
    spacing_mm: float | scale.Spacing | None = None,
    eye: str | None = None,
    *,
    valid: np.ndarray | None = None,
    grid_um: float = GRID_UM,
) -> Measurement:
    """Measures the masks of one scan.

    Args:
        masks: Any of `vessels`, `large_vessels`, `faz`, `arteries` and `veins`, [H, W] each.
        spacing_mm: A pixel's side, or its height and width, on the retina: multiply the nominal
            one by `scale.magnification`. Without it, only scale-free measures are made.
        eye: "OD" or "OS", which tells nasal from temporal.
        valid: The pixels to use; all by default.
        grid_um: The side of the cells that skeletons are measured on.
    """
    masks, valid = _checked(masks, valid)
    if eye not in (None, "OD", "OS"):
        raise InputError(f"the eye is 'OD' or 'OS', not {eye!r}")
    check_grid(grid_um)
    spacing = None
    if spacing_mm is not None:
        height, width = np.broadcast_to(spacing_mm, 2).tolist()
        spacing = (height, width)
        scale.check_spacing(spacing, valid.shape)

    found: columns.Values = dict.fromkeys(columns.COLUMNS, "no vessels mask")
    networks = {}
    for name, prefix in columns.NETWORKS.items():
        if name in masks:
            networks[name] = measure_network(masks[name] & valid, valid, spacing, grid_um)
            found |= {prefix + column: value for column, value in networks[name].values.items()}
    found |= _calibre_values(masks, valid)

    fields: dict[str, float | None] = {}
    zone = faz.find_zone(masks["faz"], spacing or (1.0, 1.0)) if "faz" in masks else None
    if zone is None or is_cut_off(zone, valid):
        reason = "FAZ cut off" if zone else "no FAZ" if "faz" in masks else "no faz mask"
        found |= dict.fromkeys(columns.FAZ_SIZE | columns.FAZ_SHAPE | columns.REGIONS, reason)
    else:
        found |= _zone_values(zone)
        if spacing is None:
            found |= dict.fromkeys(columns.FAZ_SIZE | columns.REGIONS, columns.NO_SCALE)
        elif "vessels" in masks:
            fields = regions.etdrs_densities(masks["vessels"], valid, spacing, zone.ellipse.centre)
            found |= _region_values(
                regions.ring_density(masks["vessels"], valid, zone), fields, eye
            )

    missing = {name: value for name, value in found.items() if isinstance(value, str)}
    values = {name: None if name in missing else np.array(v).item() for name, v in found.items()}
    return Measurement(values, missing, networks, zone, fields)


def is_cut_off(zone: faz.Zone, valid: np.ndarray) -> bool:
    """Whether a zone borders on the image's edge or on ignored pixels, where it may go on."""
    if any(at.start == 0 or at.stop == end for at, end in zip(zone.box, valid.shape, strict=True)):
        return True
    around = valid[tuple(slice(at.start - 1, at.stop + 1) for at in zone.box)]
    inside = np.pad(zone.mask, 1)
    return not around.all() and not around[ndimage.binary_dilation(inside) & ~inside].all()


def _checked(
    masks: Mapping[str, np.ndarray], valid: np.ndarray | None
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    if not masks or not set(masks) <= set(columns.MASKS):
        raise InputError(f"masks are named {', '.join(columns.MASKS)}; found {sorted(masks)}")
    arrays = {**masks} if valid is None else {**masks, "valid": valid}
    shapes = {name: np.shape(array) for name, array in arrays.items()}
    shape = next(iter(shapes.values()))
    if len(shape) != 2 or len(set(shapes.values())) > 1:
        raise InputError(f"masks must be 2-D and of one size; found {shapes}")
    for name, array in arrays.items():
        array = np.asarray(array)
        arrays[name] = array.astype(bool, copy=False)
        if array.dtype != bool and (array[arrays[name]] != array.max()).any():
            raise InputError(f"the {name} mask has more than two values; threshold it first")
    valid = arrays.pop("valid") if "valid" in arrays else np.ones(shape, bool)
    if not valid.any():
        raise InputError("no pixel is left to measure")
    return arrays, valid


def _calibre_values(masks: Mapping[str, np.ndarray], valid: np.ndarray) -> columns.Values:
    if "large_vessels" not in masks:
        return dict.fromkeys(columns.CALIBRE, "no large_vessels mask")
    between = valid & ~masks["large_vessels"]
    room = np.count_nonzero(between)
    values: columns.Values = {"large_vessel_density": 1 - room / np.count_nonzero(valid)}
    if "vessels" in masks:
        filled = np.count_nonzero(masks["vessels"] & between)
        values["capillary_density"] = filled / room if room else "large vessels fill the scan"
    return values


def _zone_values(zone: faz.Zone) -> columns.Values:
    area = zone.area
    if np.count_nonzero(zone.mask) < faz.FEWEST_PIXELS:
        shapeless = dict.fromkeys(("faz_perimeter_mm", *columns.FAZ_SHAPE), "FAZ too small")
        return {"faz_area_mm2": area, **shapeless}
    circularity = min(1.0, 4 * math.pi * area / zone.perimeter**2)
    roundness = 4 * area / (math.pi * zone.ellipse.major**2)
    return {
        "faz_area_mm2": area,
        "faz_perimeter_mm": zone.perimeter,
        "faz_circularity": circularity,
        "faz_acircularity": circularity**-0.5,
        "faz_axis_ratio": zone.ellipse.axis_ratio,
        "faz_roundness": roundness,
        "faz_roundness_4pi": math.pi**2 * roundness,
        "faz_solidity": zone.solidity,
    }


def _region_values(
    ring: float | None, fields: Mapping[str, float | None], eye: str | None
) -> columns.Values:
    densities = {"fd300_density": ring}
    for name, density in fields.items():
        for anatomical, side in regions.horizontal_sides(eye).items() if eye else ():
            name = name.replace(side, anatomical)
        densities[f"etdrs_{name}_density"] = density
    known = {name: "outside the scan" if d is None else d for name, d in densities.items()}
    return {name: known.get(name, columns.NO_EYE) for name in columns.REGIONS}
