"""Reads the JSON records that describe stored results. Each states its format's version."""

import json
import pathlib
from typing import Any

from octaflow_jax.errors import InputError


class DamagedError(InputError):
    """A record is not as it was written."""


def read_stored(
    path: pathlib.Path, newest: int, *fields: str, key: str = "format_version", remedy: str = ""
) -> dict[str, Any] | None:
    """The record, or None if there is none. One of a newer format is refused.

    Args:
        path: Its file.
        newest: The last version that this release reads.
        *fields: What it must hold.
        key: The field that holds its version.
        remedy: What the user can do if it is damaged.
    """
    try:
        record = json.loads(path.read_bytes())
        if record[key] <= newest:
            return record | {field: record[field] for field in fields}
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (ValueError, LookupError, TypeError) as error:
        raise DamagedError(f"{path}: is damaged ({error!r}){remedy and '; '}{remedy}") from error
    raise InputError(
        f"{path}: was written by a newer OctaFlow (format {record[key]}, and this release reads "
        f"up to {newest}); upgrade octaflow-jax"
    )
