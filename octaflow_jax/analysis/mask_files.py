"""Masks on disk: those that a user gives, and those that are written but never over an edit.

A written mask carries a hash of its own pixels. An editor drops it or makes it untrue, so a file
is known to be unedited without any record beside it.
"""

import dataclasses
import hashlib
import pathlib
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np
from PIL import Image

from octaflow_jax import io
from octaflow_jax.biomarkers.columns import MASKS
from octaflow_jax.errors import InputError
from octaflow_jax.io.paths import without_suffix

FOLDER = "masks"
GIVEN, EDITED = "given", "edited"


@dataclasses.dataclass(frozen=True)
class Mask:
    """The mask of a scan's region, the model that made it, and the size that the model saw."""

    pixels: np.ndarray
    source: str
    resampled_to: tuple[int, int] | None = None


def output_paths(out: pathlib.Path, name: str) -> dict[str, pathlib.Path]:
    return {mask: out / FOLDER / f"{name}_{mask}.png" for mask in MASKS}


def read(path: pathlib.Path, scan: io.Scan, otherwise: str) -> Mask:
    """A mask of the scan's file. Its source is the model that it names, if it is unedited."""
    return Mask(io.read_mask(path, scan.shape)[scan.region.slices], _source(path) or otherwise)


def write(path: pathlib.Path, scan: io.Scan, mask: Mask) -> None:
    if not is_edited(path):
        pixels = scan.restore(mask.pixels)
        io.write_png(path, pixels, {"Model": mask.source, "Pixels": _digest(pixels)})


def is_edited(path: pathlib.Path) -> bool:
    return path.exists() and not _source(path)


def _source(path: pathlib.Path) -> str | None:
    try:
        with path.open("rb") as file, Image.open(file, formats=["PNG"]) as image:
            if "Pixels" in image.info and image.info["Pixels"] == _digest(np.asarray(image) > 127):
                return image.info.get("Model")
    except (OSError, SyntaxError, Image.DecompressionBombError):
        pass  # Not written here. `io.read_mask` says what is wrong with it, if anything.
    return None


def _digest(pixels: np.ndarray) -> str:
    return hashlib.sha256(repr(pixels.shape).encode() + np.packbits(pixels).tobytes()).hexdigest()


class GivenMasks:
    """A folder of `<scan>_<mask>` images, in the scans' subfolders or all side by side."""

    def __init__(self, folder: io.PathLike, files: Sequence[io.ScanFile]) -> None:
        self.folder = io.as_path(folder)
        if not self.folder.is_dir():
            raise InputError(f"{folder}: no such folder (given as --masks)")
        if (self.folder / FOLDER).is_dir():
            self.folder /= FOLDER
        self._paths: dict[str, list[pathlib.Path]] = {}
        for path in io.list_images(self.folder):
            name = _plain(without_suffix("/".join(path.parts[len(self.folder.parts) :])))
            if name.endswith(tuple(f"_{mask}" for mask in MASKS)):
                self._paths.setdefault(name, []).append(path)
        if not self._paths:
            raise InputError(f"{folder}: holds no masks named <scan>_{{{','.join(MASKS)}}}.png")
        self._all = {path.absolute() for paths in self._paths.values() for path in paths}
        self._stems = Counter(_stem(file) for file in files)

    def __contains__(self, path: pathlib.Path) -> bool:
        return path.absolute() in self._all

    def of(self, file: io.ScanFile, code: str) -> dict[str, pathlib.Path]:
        """The masks of a scan, by its name in the results, its own name, or its stem if unique."""
        names = [code, file.name] + [_stem(file)] * (self._stems[_stem(file)] == 1)
        found = {}
        for mask in MASKS:
            paths = next(filter(None, (self._paths.get(_plain(f"{n}_{mask}")) for n in names)), [])
            if len(paths) > 1:
                raise InputError(
                    f"{file.path}: has several {mask} masks in {self.folder}; keep one"
                )
            found |= {mask: paths[0]} if paths else {}
        return found

    def paths(self, file: io.ScanFile) -> list[pathlib.Path]:
        """The folder, and all masks in it that bear a scan's own name."""
        names = [_plain(f"{name}_{mask}") for name in (file.name, _stem(file)) for mask in MASKS]
        return [self.folder, *(path for name in names for path in self._paths.get(name, []))]


def _stem(file: io.ScanFile) -> str:
    return _plain(without_suffix(file.path.name))


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
