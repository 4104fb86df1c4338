"""A scan's scale and eye, from what the manifest, the file and the flags each state."""

import dataclasses
import re
from collections.abc import Sequence

import numpy as np

from octaflow_jax import io
from octaflow_jax.biomarkers import scale
from octaflow_jax.errors import InputError
from octaflow_jax.io.paths import naming

Field = float | str | Sequence[float]
"""A width in mm, or a width and a height, as numbers or as text such as "6x4"."""


@dataclasses.dataclass(frozen=True)
class Stated:
    """What one source says about a scan. A field without a height has square pixels."""

    field_mm: tuple[float, ...] = ()
    spacing_mm: scale.Spacing | None = None
    eye: str | None = None
    axial_length_mm: float | None = None

    def spacing(self, shape: tuple[int, ...]) -> scale.Spacing | None:
        sides = [mm / pixels for mm, pixels in zip(self.field_mm, shape[::-1], strict=False)]
        return (sides[-1], sides[0]) if sides else self.spacing_mm


@dataclasses.dataclass(frozen=True)
class Geometry:
    """How a scan lies on the retina.

    Attributes:
        spacing_mm: A pixel's height and width, corrected for the axial length if that is known.
        field_mm: The scan's height and width, not corrected.
        eye: "OD" or "OS".
        cells: The values of `COLUMNS`.
        conflict: Whether the sources disagree.
    """

    spacing_mm: scale.Spacing | None
    field_mm: tuple[float, float] | None
    eye: str | None
    cells: dict[str, float | str | None]
    conflict: bool


COLUMNS = ("eye", "field_width_mm", "field_height_mm", "axial_length_mm", "magnification")


def parse_field(field: Field | None, where: str) -> tuple[float, ...]:
    """The one or two sides of a plausible field; none if it is not stated."""
    if field is None:
        return ()
    texts = re.split("[xX×*]", field) if isinstance(field, str) else np.ravel(field).tolist()
    numbers = [io.Row({"field_mm": str(text).strip()}, where).number("field_mm") for text in texts]
    sides = tuple(number for number in numbers if number is not None)
    with naming(where):
        if len(numbers) > 2 or 0 < len(sides) < len(numbers):
            raise InputError(f"the field is {field!r}; expected a width such as 3, or 6x4")
        scale.check_field(*sides)
    return sides


def locate(scan: io.Scan, listed: Stated, flagged: Stated, reference_mm: float) -> Geometry:
    """The manifest's word comes first, then the file's, then that of the flags."""
    sources = (listed, Stated((), scan.spacing_mm, scan.eye, scan.axial_length_mm), flagged)
    shape = scan.pixels.shape
    spacings = [spacing for source in sources if (spacing := source.spacing(shape))]
    eyes = [source.eye for source in sources if source.eye]
    length = listed.axial_length_mm or scan.axial_length_mm
    cells: dict[str, float | str | None] = dict.fromkeys(COLUMNS)
    spacing = field = None
    with naming(scan.path):
        factor = scale.magnification(length, reference_mm) if length else 1.0
        if spacings:
            height, width = spacings[0]
            spacing = (height * factor, width * factor)
            scale.check_spacing(spacings[0], shape)
            field = (height * shape[0], width * shape[1])
            cells |= {"field_width_mm": field[1], "field_height_mm": field[0]}
    eye = eyes[0] if eyes else None
    cells |= {"eye": eye, "axial_length_mm": length, "magnification": factor if length else None}
    agree = all(np.allclose(other, spacings[0], rtol=0.02) for other in spacings[1:])
    return Geometry(spacing, field, eye, cells, conflict=not agree or len(set(eyes)) > 1)
