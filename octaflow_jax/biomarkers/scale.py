"""The physical size of a scan's pixels: what is plausible, and the eye's magnification."""

from octaflow_jax.errors import InputError

Spacing = tuple[float, float]
"""A pixel's height and width."""

FIELD_MM = (0.5, 40.0)
LARGEST_PIXEL_MM = 0.2
AXIAL_LENGTH_MM = (14.0, 40.0)
REFERENCE_AXIAL_LENGTH_MM = 23.95
"""The eye that Optovue's devices assume."""


def check_field(*sides_mm: float) -> None:
    """Refuses a field that no retinal scan has, which is usually a slip of the unit."""
    if not all(FIELD_MM[0] <= side <= FIELD_MM[1] for side in sides_mm):
        raise InputError(
            f"a field of {' × '.join(f'{side:.4g}' for side in sides_mm)} mm is implausible "
            f"(retinal scans span {FIELD_MM[0]:g} to {FIELD_MM[1]:g} mm); check the unit"
        )


def check_spacing(spacing_mm: Spacing, shape: tuple[int, ...]) -> None:
    check_field(spacing_mm[1] * shape[1], spacing_mm[0] * shape[0])
    if max(spacing_mm) > LARGEST_PIXEL_MM:
        raise InputError(
            f"pixels of {max(spacing_mm):.3g} mm are implausible (at most {LARGEST_PIXEL_MM} mm); "
            "check the field size"
        )


def check_axial_length(length_mm: float) -> None:
    if not AXIAL_LENGTH_MM[0] <= length_mm <= AXIAL_LENGTH_MM[1]:
        raise InputError(
            f"an axial length of {length_mm:g} mm is implausible (eyes measure "
            f"{AXIAL_LENGTH_MM[0]:g} to {AXIAL_LENGTH_MM[1]:g} mm); check the unit"
        )


def magnification(length_mm: float, reference_mm: float = REFERENCE_AXIAL_LENGTH_MM) -> float:
    """Bennett's factor from a device's nominal lengths to those on an eye of this axial length."""
    check_axial_length(length_mm)
    check_axial_length(reference_mm)
    return (length_mm - 1.82) / (reference_mm - 1.82)
