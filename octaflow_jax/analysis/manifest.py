"""A study's table of scans: which row belongs to which file, and what it states."""

import collections
import dataclasses
import os
import pathlib
import unicodedata
from collections.abc import Sequence

from octaflow_jax import io
from octaflow_jax.analysis.geometry import Stated, parse_field
from octaflow_jax.biomarkers import scale
from octaflow_jax.errors import InputError
from octaflow_jax.io.paths import naming, without_suffix

HEADINGS = {
    "file": ("scan", "filename", "image", "path", "filepath", "image file", "scan file"),
    "field_mm": (
        *("field", "field size", "field size mm", "field width mm", "width mm", "size mm"),
        *("scan size", "scan size mm", "fov", "fov mm", "field of view", "field of view mm"),
    ),
    "field_height_mm": ("height mm",),
    "pixel_mm": (
        "pixel size mm",
        "pixel spacing",
        "pixel spacing mm",
        "spacing mm",
        "mm per pixel",
    ),
    "eye": ("laterality", "side", "OD/OS"),
    "axial_length_mm": ("axial length", "axial mm", "AL", "AL mm"),
}


@dataclasses.dataclass(frozen=True)
class Manifest:
    """The rows of a table, by scan.

    Attributes:
        extras: The columns that only pass through.
        rows: By a scan's name, the rows that name it best.
        shared: The `where` of rows that fit several scans alike.
        unused: The number of rows that name no scan of this run.
    """

    extras: list[str] = dataclasses.field(default_factory=list)
    rows: dict[str, list[io.Row]] = dataclasses.field(default_factory=dict)
    shared: frozenset[str] = frozenset()
    unused: int = 0

    def cells(self, name: str) -> dict[str, str]:
        """What passes through for a scan; nothing if it is unclear which row is its own."""
        rows = self.rows.get(name)
        if not rows or self._doubt(rows):
            return {}
        return {column: rows[0].text(column) for column in self.extras}

    def stated(self, name: str) -> Stated:
        if not (rows := self.rows.get(name)):
            return Stated()
        row = rows[0]
        if doubt := self._doubt(rows):
            raise InputError(f"{row.where}: {doubt}")
        field = parse_field(row.text("field_mm"), row.where)
        field += parse_field(row.text("field_height_mm"), row.where) if len(field) == 1 else ()
        pixel, length = row.number("pixel_mm"), row.number("axial_length_mm")
        if length is not None:
            with naming(row.where):
                scale.check_axial_length(length)
        return Stated(field, None if pixel is None else (pixel, pixel), row.eye("eye"), length)

    def _doubt(self, rows: list[io.Row]) -> str:
        if rows[0].where in self.shared:
            return "fits several scans; add the folder and the extension to the file's name"
        if other := next((row for row in rows if row.cells != rows[0].cells), None):
            return f"lists the same scan as {other.where}; keep one"
        return ""


def read_manifest(path: io.PathLike, files: Sequence[io.ScanFile]) -> Manifest:
    """A row names a scan by the end of its path, with or without the extension, in any case."""
    table = io.read_table(path, HEADINGS, required=("file",))
    by_ending = collections.defaultdict(list)
    for file in files:
        for ending in {form for end in endings(file.path) for form in (end, without_suffix(end))}:
            by_ending[ending].append(file.name)
    named = {plain(file.name): [file.name] for file in files}

    claims = collections.defaultdict(list)
    unused = 0
    for row in table.rows:
        text = plain(row.text("file"))
        beside = plain(pathlib.Path(str(io.as_path(path))).absolute().parent / text)
        names = by_ending.get(beside) or named.get(text) or by_ending.get(text, [])
        if len(names) > 1:  # The scan at the top of the folder, rather than those below it.
            names = [name for name in names if plain(name) == without_suffix(text)] or names
        unused += not names
        for name in names:
            claims[name].append((len(names) > 1, row))
    if not claims:
        raise InputError(f"{path}: its file column names none of the scans")
    rows = {
        name: [row for is_shared, row in found if not is_shared] or [found[0][1]]
        for name, found in claims.items()
    }
    shared = frozenset(row.where for found in claims.values() for many, row in found if many)
    return Manifest([name for name in table.columns if name not in HEADINGS], rows, shared, unused)


def endings(path: pathlib.Path) -> list[str]:
    """A file's whole path, and each shorter end of it down to its name, all `plain`."""
    parts = plain(pathlib.Path(str(path)).absolute()).split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def plain(path: io.PathLike) -> str:
    """A path in one spelling, whatever its case, accents' encoding and separators."""
    text = os.path.normpath(str(path).replace("\\", "/")).replace("\\", "/")
    return unicodedata.normalize("NFKC", text).casefold()
