"""What an output folder remembers, so that a rerun does only what is new or changed."""

import dataclasses
import hashlib
import json
import pathlib
from collections.abc import Iterable
from typing import Any

from octaflow_jax import io
from octaflow_jax.analysis import mask_files
from octaflow_jax.errors import InputError
from octaflow_jax.io.paths import file_digest

FORMAT_VERSION = 1
DESCRIPTION = "study.json"
FOLDER = ".resume"


@dataclasses.dataclass(frozen=True)
class Record:
    """One finished scan. It is written after all of the scan's other files.

    Attributes:
        scan: The hash of the scan's file.
        inputs: The hash of all else that its results depend on.
        masks: The hash of its masks in the output folder.
        row: Its cells in the table.
        missing: Why each of its empty measures is empty.
        pictures: The names of its pictures, if they were drawn.
    """

    scan: str
    inputs: str
    masks: str
    row: dict[str, Any]
    missing: dict[str, str]
    pictures: list[str] | None


def read_description(out: pathlib.Path) -> dict[str, Any] | None:
    """The settings of the last run into this folder, if there was one."""
    return io.read_stored(out / DESCRIPTION, FORMAT_VERSION, remedy="choose another --out")


def write_description(out: pathlib.Path, description: dict[str, Any]) -> None:
    io.write_json(out / DESCRIPTION, {"format_version": FORMAT_VERSION, **description})


def read_record(out: pathlib.Path, name: str) -> Record | None:
    try:
        return Record(**json.loads(_path(out, name).read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return None  # The scan is done again.


def write_record(out: pathlib.Path, name: str, record: Record) -> None:
    io.write_text(_path(out, name), json.dumps(vars(record)))


def hash_masks(out: pathlib.Path, name: str) -> str:
    return hash_files(filter(lambda p: p.exists(), mask_files.output_paths(out, name).values()))


def hash_files(paths: Iterable[pathlib.Path]) -> str:
    """By content alone: copying a file changes its time, and some editors keep it."""
    digests = []
    for path in paths:
        try:
            digests.append(file_digest(path))
        except OSError as error:
            raise InputError(f"{path}: cannot be read ({error.strerror or error})") from error
    return hash_values(digests)


def hash_values(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:32]


def _path(out: pathlib.Path, name: str) -> pathlib.Path:
    return out / FOLDER / f"{hash_values(name)}.json"
