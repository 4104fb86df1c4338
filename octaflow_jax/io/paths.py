"""Local and cloud paths behind one interface, and errors that name them."""

import contextlib
import hashlib
import importlib.util
import os
import pathlib
from collections.abc import Iterator
from typing import cast

from octaflow_jax.errors import InputError

PathLike = str | os.PathLike[str]

IMAGE_SUFFIXES = frozenset(
    ".png .tif .tiff .bmp .jpg .jpeg .npy .dcm .dicom .gif .webp .pgm .ppm .jp2".split()  # noqa: SIM905
)


def is_remote(path: PathLike) -> bool:
    return "://" in str(path)


def as_path(path: PathLike) -> pathlib.Path:
    """A `pathlib.Path`, or for `gs://...` an `etils.epath.Path`, which has the same methods."""
    if isinstance(path, str) and is_remote(path):
        if not path.startswith("gs://"):
            raise InputError(f"{path}: is neither a local path nor gs://; copy the files here")
        if not importlib.util.find_spec("gcsfs"):
            raise InputError(f"{path}: gs:// paths need gcsfs; run `pip install gcsfs`")
    if is_remote(path):
        from etils import epath

        return cast(pathlib.Path, epath.Path(path))
    return pathlib.Path(path).expanduser()


def resolved(path: PathLike) -> pathlib.Path:
    """The path from the root, through any links. A cloud path is that already."""
    return as_path(path) if is_remote(path) else as_path(path).resolve()


def file_digest(path: pathlib.Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def cache_folder() -> pathlib.Path:
    """Where compiled code and prepared data are kept. All of it can be made again."""
    return pathlib.Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "octaflow"


def without_suffix(name: str) -> str:
    """Drops an image extension only: DICOM files are often named by a number with dots."""
    stem, _, suffix = name.rpartition(".")
    return stem if stem and f".{suffix.lower()}" in IMAGE_SUFFIXES else name


@contextlib.contextmanager
def naming(source: object) -> Iterator[None]:
    """Starts the message of any `InputError` raised inside with the file's name."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{source}: {error}") from error.__cause__
