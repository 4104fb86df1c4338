"""Writes files whole or not at all, so that a rerun never finds half of one."""

import contextlib
import csv
import io
import json
import math
import re
import uuid
import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image, PngImagePlugin

from octaflow_jax.io.paths import PathLike, as_path, is_remote


def write_bytes(path: PathLike, content: bytes) -> None:
    """Writes a file and any missing folders. On failure, an earlier file stays as it was."""
    path = as_path(path)
    if is_remote(path):  # An object appears only once it is complete.
        path.write_bytes(content)
        return
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(content)
        partial.replace(path)
    except BaseException as error:
        with contextlib.suppress(OSError):
            partial.unlink()
        if isinstance(error, OSError):
            raise type(error)(f"{path}: cannot be written ({error.strerror or error})") from error
        raise


def write_text(path: PathLike, text: str) -> None:
    write_bytes(path, text.encode(errors="backslashreplace"))


def write_json(path: PathLike, content: Any) -> None:
    """Writes strict JSON: NumPy values become plain ones, and NaN becomes null."""
    write_text(path, json.dumps(_plain(content), indent=2, ensure_ascii=False, default=str) + "\n")


def write_png(
    path: PathLike,
    image: np.ndarray,
    text: Mapping[str, str] | None = None,
    palette: np.ndarray | None = None,
) -> None:
    """Writes bool (as 0 and 255), uint8 or uint16 grey, or uint8 RGB(A), with text metadata.

    With a `palette` of uint8 colours [N, 3], the image holds indices into it.
    """
    if image.dtype == bool:
        image = np.where(image, np.uint8(255), np.uint8(0))
    if image.dtype not in (np.uint8, np.uint16):
        raise TypeError(f"a PNG holds bool, uint8 or uint16 values, not {image.dtype}")
    metadata = PngImagePlugin.PngInfo()
    for key, value in (text or {}).items():
        metadata.add_text(key, value.encode(errors="backslashreplace").decode())
    encoded = io.BytesIO()
    picture = Image.fromarray(image)
    if palette is not None:
        picture.putpalette(palette.tobytes())
    # On speckle, run-length matching is both quicker and smaller than zlib's search.
    picture.save(encoded, "PNG", pnginfo=metadata, compress_level=1, compress_type=zlib.Z_RLE)
    write_bytes(path, encoded.getvalue())


def write_csv(
    path: PathLike, rows: Iterable[Mapping[str, Any]], columns: Sequence[str] | None = None
) -> None:
    """Writes a table in which no text can act as a formula. None and NaN are left empty.

    The columns are by default all keys of the rows, in the order in which they first appear.
    """
    if columns is None:
        rows = list(rows)
        columns = list(dict.fromkeys(key for row in rows for key in row))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    write_text(path, text.getvalue())


def _cell(value: Any) -> Any:
    if not isinstance(value, str):
        return _plain(value)
    if re.fullmatch(r"[+-]\d+([.,]\d+)?", value):
        return value
    # Where the list separator is a semicolon, a spreadsheet starts a new cell after each.
    return re.sub(r"^(?=[\t\r])|(?:^|(?<=;))(?=\s*[=+@-])", "'", value)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
