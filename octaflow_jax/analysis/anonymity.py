"""Random codes in place of the scans' names, with the key kept outside the results."""

import pathlib
import re
import secrets
from collections.abc import Iterable, Sequence

from octaflow_jax import io
from octaflow_jax.analysis.manifest import Manifest
from octaflow_jax.errors import InputError
from octaflow_jax.io.paths import resolved

IDENTIFYING = re.compile(
    r"name|patient|person|initials|birth|dob|born|date|mrn|ssn|nhs|record|accession|file|path(?!o)"
    r"|folder|address|phone|mail|comment|note",
    re.IGNORECASE,
)
NAME_OR_DATE = re.compile(r"^[A-Z][^\W\d_]+(, ?| |\^)[A-Z][^\W\dA-Z]|\d+([-./])\d\d?\2\d+")


def check_folder(out: pathlib.Path, was_anonymous: bool, anonymous: bool) -> None:
    """Names and codes never share a folder."""
    if was_anonymous and not anonymous:
        raise InputError(
            f"{out}: holds anonymous results; add --anonymous, or choose another --out"
        )
    is_used = out.is_dir() and any(path.name != ".DS_Store" for path in out.iterdir())
    if anonymous and is_used and not was_anonymous:
        raise InputError(f"{out}: holds files that may name patients; choose an empty --out")


def key_path(out: pathlib.Path, key: io.PathLike | None, is_rerun: bool) -> pathlib.Path:
    folder = resolved(out)
    path = io.as_path(key) if key else folder.with_name(f"{folder.name}_key.csv")
    if folder in path.resolve().parents:
        raise InputError(f"{path}: the key must lie outside {out}, which is meant to be shared")
    if is_rerun and not path.exists():
        raise InputError(f"{path}: the key to {out} is missing; give its place as --key")
    return path


def private_columns(manifest: Manifest, files: Sequence[io.ScanFile]) -> list[str]:
    """The passing columns with a personal heading, or with names, dates or words of file names."""
    words = set().union(*(_words(file.name) for file in files))
    stems = {file.name.rpartition("/")[2].casefold() for file in files}
    rows = [manifest.cells(file.name) for file in files]

    def is_personal(cell: str) -> bool:
        stem = pathlib.PureWindowsPath(cell.casefold()).stem
        return bool(NAME_OR_DATE.search(cell) or _words(cell) & words) or (
            len(cell) > 2 and stem in stems
        )

    return [
        column
        for column in manifest.extras
        if IDENTIFYING.search(column) or any(is_personal(row.get(column, "")) for row in rows)
    ]


def assign_codes(
    key: pathlib.Path, files: Sequence[io.ScanFile], manifest: Manifest, private: Sequence[str]
) -> dict[str, str]:
    """Each scan's code, by its name. Scans in the key keep their codes, and new ones join it."""
    entries = {}
    if key.exists():
        table = io.read_table(key, {"code": (), "file": ()}, required=("code", "file"))
        entries = {row.text("file"): row.cells for row in table.rows}
    taken = {entry["code"] for entry in entries.values()}
    if wrong := [code for code in taken if not re.fullmatch(r"[\w-]+", code)]:
        raise InputError(f"{key}: {wrong[0]!r} is not a code; restore the key")
    codes = {}
    for file in files:
        whole = str(file.path.resolve()).encode(errors="backslashreplace").decode()
        while whole not in entries:
            if (code := f"scan-{secrets.token_hex(4)}") not in taken:
                entries[whole] = {"code": code, "file": whole}
                taken.add(code)
        cells = manifest.cells(file.name)
        entries[whole] |= {f"manifest_{column}": cells.get(column, "") for column in private}
        codes[file.name] = entries[whole]["code"]
    io.write_csv(key, entries.values())
    return codes


def scrub(message: str, file: io.ScanFile, code: str, paths: Iterable[io.PathLike]) -> str:
    """A message without the scan's name, the folders of `paths`, or any cell that it quotes."""
    stand_ins = {str(path): f"<{pathlib.PurePath(path).suffix[1:] or 'folder'}>" for path in paths}
    stand_ins |= dict.fromkeys((str(file.path), file.path.name), code)
    longest_first = sorted(stand_ins, key=len, reverse=True)
    pattern = rf"(?<!\w)(?:{'|'.join(map(re.escape, longest_first))})(?!\w)"
    return re.sub(r"""(['"]).*\1""", "…", re.sub(pattern, lambda at: stand_ins[at[0]], message))


def _words(text: str) -> set[str]:
    """Runs of three letters or more, and of six digits or more with a date's separators removed."""
    joined = re.sub(r"(?<=\d)[-./_](?=\d)", "", text.casefold())
    return set(re.findall(r"[^\W\d_]{3,}|\d{6,}", joined)) | set(re.findall(r"\d{6,}", text))
