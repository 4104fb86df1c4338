"""Finds each scan's masks in the folder that `--masks` names."""

import collections
import pathlib
from collections.abc import Sequence

from octaflow_jax import io
from octaflow_jax.analysis import mask_files
from octaflow_jax.analysis.manifest import endings, plain
from octaflow_jax.biomarkers.columns import MASKS
from octaflow_jax.errors import InputError
from octaflow_jax.io.paths import without_suffix


class GivenMasks:
    """A folder of `<scan>_<mask>` images, in the scans' subfolders or all side by side."""

    def __init__(self, folder: io.PathLike, files: Sequence[io.ScanFile]) -> None:
        self.folder = io.as_path(folder)
        if not self.folder.is_dir():
            raise InputError(f"{folder}: no such folder (given as --masks)")
        self._paths = _index(self.folder)
        inner = self.folder / mask_files.FOLDER
        if inner.is_dir() and all(name.startswith(f"{inner.name}/") for name in self._paths):
            self.folder, self._paths = inner, _index(inner)
        if not self._paths:
            raise InputError(f"{folder}: holds no masks named <scan>_{{{','.join(MASKS)}}}.png")
        self._all = {path.resolve() for paths in self._paths.values() for path in paths}
        self._sharers = collections.Counter(name for file in files for name in _endings(file))

    def __contains__(self, path: pathlib.Path) -> bool:
        return path.resolve() in self._all

    def of(self, file: io.ScanFile, code: str) -> dict[str, pathlib.Path]:
        """A scan's masks: by its name in the results, or an end of its path that is its alone."""
        names = [plain(code), plain(file.name)]
        names += [name for name in _endings(file) if self._sharers[name] == 1]
        found = {}
        for mask in MASKS:
            paths = next(filter(None, (self._paths.get(f"{name}_{mask}") for name in names)), None)
            if paths and len(paths) > 1:
                raise InputError(f"{file.path}: has several {mask} masks in {self.folder}")
            if paths:
                found[mask] = paths[0]
        return found

    def paths(self, file: io.ScanFile) -> list[pathlib.Path]:
        """The folder, and all masks in it that bear a scan's own name."""
        names = [f"{name}_{mask}" for name in (plain(file.name), *_endings(file)) for mask in MASKS]
        return [self.folder, *(path for name in names for path in self._paths.get(name, []))]


def _index(folder: pathlib.Path) -> dict[str, list[pathlib.Path]]:
    found: dict[str, list[pathlib.Path]] = {}
    for path in io.list_images(folder):
        name = plain(without_suffix("/".join(path.parts[len(folder.parts) :])))
        if name.endswith(tuple(f"_{mask}" for mask in MASKS)):
            found.setdefault(name, []).append(path)
    return found


def _endings(file: io.ScanFile) -> list[str]:
    return [without_suffix(ending) for ending in endings(file.path)]
