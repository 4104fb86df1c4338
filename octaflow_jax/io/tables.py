"""Tables and lists of files, as spreadsheets save them and people type them."""

import csv
import dataclasses
import io
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence

from octaflow_jax.errors import InputError
from octaflow_jax.io.paths import IMAGE_SUFFIXES, PathLike, as_path, naming

MISSING = frozenset({"", "-", "–", "—", "?", "na", "n/a", "#n/a", "nan", "none", "null", "unknown"})
EYES = {
    **dict.fromkeys(("od", "r", "re", "right", "righteye", "dexter", "oculusdexter"), "OD"),
    **dict.fromkeys(("os", "l", "le", "left", "lefteye", "sinister", "oculussinister"), "OS"),
}
Grid = list[list[str]]


@dataclasses.dataclass(frozen=True)
class Row:
    cells: dict[str, str]  # by the column's own name if it was asked for, else by its heading
    where: str  # the file and line, for messages

    def text(self, column: str) -> str:
        """The cell, or "" if the table lacks the column."""
        return self.cells.get(column, "")

    def number(self, column: str) -> float | None:
        """The cell as a number, with a decimal point or comma and perhaps "mm"; None if empty."""
        text = unicodedata.normalize("NFKC", self.text(column)).lower().replace("−", "-")
        if text in MISSING:
            return None
        found = re.fullmatch(r"'?([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?)\s*(?:mm)?", text)
        if not found:
            raise InputError(f"{self.where}: {column} is {self.text(column)!r}; expected a number")
        return float(found[1].replace(",", "."))

    def eye(self, column: str) -> str | None:
        with naming(self.where):
            return parse_eye(self.text(column))


@dataclasses.dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: list[Row]


def parse_eye(text: str) -> str | None:
    """The eye, "OD" or "OS", from any of its usual spellings, or None if not stated."""
    if text.strip().lower() in MISSING:
        return None
    if _key(text) not in EYES:
        raise InputError(f"the eye is {text!r}; expected OD, R or right, or OS, L or left")
    return EYES[_key(text)]


def read_table(
    path: PathLike, columns: Mapping[str, Sequence[str]], required: Sequence[str] = ()
) -> Table:
    """Reads a CSV (commas, semicolons or tabs) or Excel table.

    Args:
        path: The file.
        columns: The columns to look for, each with its other names. Case, spaces and punctuation
            do not count. Further columns are kept under their headings.
        required: The columns that must be there. The header is the first row that has them.
    """
    names = {_key(alias): name for name, aliases in columns.items() for alias in (name, *aliases)}
    with naming(path):
        best: tuple[int, Grid, int] | None = None
        for grid in _grids(_read(path)):
            for index, cells in enumerate(grid):
                known = {names[key] for key in map(_key, cells) if key in names}
                if known and known >= set(required) and (best is None or len(known) > best[0]):
                    best = len(known), grid, index
        if best is None:
            wanted = " and ".join(required) or " or ".join(columns)
            raise InputError(f"has no header row that names the column {wanted}")
        _, grid, start = best
        header = _header(grid[start], names)
        rows = []
        for line, cells in enumerate(grid[start + 1 :], start=start + 2):
            if not any(cells) or cells == grid[start]:
                continue
            if any(cells[len(header) :]):
                raise InputError(
                    f"line {line} has more cells than the header; put quotes around a cell that "
                    "holds the separator, such as a decimal comma"
                )
            named = {name: cell for name, cell in zip(header, cells, strict=False) if name}
            rows.append(
                Row(dict.fromkeys(filter(None, header), "") | named, f"{path}, line {line}")
            )
        return Table([name for name in header if name], rows)


def read_file_list(path: PathLike) -> list[tuple[str, list[str]]]:
    """The image paths on each line of a split file, with the line's place for messages.

    White space, commas or semicolons part the paths, which may hold spaces themselves. Lines that
    name no image, such as titles, are passed over.
    """
    suffixes = "|".join(re.escape(suffix) for suffix in sorted(IMAGE_SUFFIXES))
    image = re.compile(rf"""[^\s,;"'|][^\t;"|]*?(?:{suffixes})(?=$|[\s,;"'|])""", re.IGNORECASE)
    with naming(path):
        content = _read(path)
        if content.startswith(b"PK"):
            lines = ["\t".join(cells) for cells in next(_grids(content))]
        else:
            lines = _text(content).splitlines()
        listed = [
            (f"{path}, line {number}", [name.replace("\\", "/") for name in names])
            for number, line in enumerate(lines, start=1)
            if not line.lstrip().startswith("#") and (names := image.findall(line))
        ]
        if not listed:
            raise InputError(
                "names no images; expected a line for each, such as octa/1.png odt/1.png"
            )
        return listed


def _read(path: PathLike) -> bytes:
    try:
        return as_path(path).read_bytes()
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror or error})") from error


def _text(content: bytes) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError("is not UTF-8 text; save it as 'CSV UTF-8' or as .xlsx") from error


def _grids(content: bytes) -> Iterator[Grid]:
    """Each way to see the file as cells: a workbook's sheets, or the text by each separator."""
    if content.startswith(b"PK\3\4"):
        import openpyxl

        try:
            book = openpyxl.load_workbook(io.BytesIO(content), data_only=True)
        except Exception as error:
            raise InputError(f"is not a readable .xlsx workbook ({error})") from error
        for sheet in book.worksheets:
            yield [
                ["" if cell is None else str(cell).strip() for cell in row] for row in sheet.values
            ]
        return
    text = _text(content) + "\n\n\n"
    try:
        grids = [
            list(csv.reader(io.StringIO(text, newline=""), delimiter=mark, skipinitialspace=True))
            for mark in ";\t,|"
        ]
    except csv.Error as error:
        raise InputError(f"is not a readable table ({error})") from error
    fullest = max(grids, key=lambda grid: max(map(len, grid)))
    if fullest[-1]:  # The added empty lines have become part of a cell.
        raise InputError(f"line {len(fullest)} opens a quote that is never closed")
    for grid in grids:
        yield [[cell.strip() for cell in cells] for cells in grid]


def _header(cells: list[str], names: Mapping[str, str]) -> list[str]:
    """A column's own name takes precedence over another heading that could stand for it."""
    exact = {name for name in names.values() if _key(name) in map(_key, cells)}
    header = []
    for cell in cells:
        name = names.get(_key(cell), cell)
        header.append(cell if name in exact and _key(name) != _key(cell) else name)
    for name in filter(None, header):
        if header.count(name) > 1:
            raise InputError(f"has more than one column for {name}; rename or remove one")
    return header


def _key(text: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold())
