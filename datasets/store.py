"""Prepared data on disk, filed under a hash of everything that it was made from.

    <root>/<kind>-<key>/ready.json    written last; names the build and the size of each file
    <root>/<kind>-<key>/<build>/...   a TFDS data folder, which only its own process ever writes

So a killed preparation leaves nothing that is trusted, and concurrent ones do not meet. A root on
gs:// holds a copy of the same files, and they are read from the local cache.
"""

import dataclasses
import hashlib
import json
import pathlib
import shutil
import time
import uuid
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from octaflow_jax import io
from octaflow_jax.datasets.description import DataSet
from octaflow_jax.datasets.examples import Example
from octaflow_jax.datasets.folders import Entry
from octaflow_jax.datasets.sources import Contents
from octaflow_jax.io.paths import cache_folder, file_digest, is_remote

FORMAT_VERSION = 1
READY = "ready.json"
ABANDONED_SECONDS = 2 * 24 * 3600
CONTENT_FIELDS = "kind label artery vein faz_from_gap options bit_depth crop".split()  # noqa: SIM905


def content_key(dataset: DataSet, entries: Sequence[Entry]) -> str:
    """Changes with the files' bytes, the settings, and the code that reads or generates them."""
    package = pathlib.Path(io.__file__).parents[1]
    code = [pathlib.Path(__file__).parent, package / "io"]
    if dataset.kind not in ("pairs", "masks"):
        code += [package / "simulation", package / "biomarkers"]
    facts = [
        FORMAT_VERSION,
        np.__version__,
        [getattr(dataset, field) for field in CONTENT_FIELDS],
        dataset.ignore and _digest(io.as_path(dataset.ignore)),
        [_digest(file) for folder in code for file in sorted(folder.glob("*.py"))],
        [
            (e.name, e.seed, {role: _digest(file) for role, file in e.files.items()})
            for e in entries
        ],
    ]
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode()).hexdigest()[:20]


def _digest(file: pathlib.Path) -> str:
    try:
        return file_digest(file)
    except OSError:  # Reading the example reports it, among the other problems.
        return ""


@dataclasses.dataclass(frozen=True)
class Store:
    """The place of one version of one data set."""

    local: pathlib.Path
    remote: pathlib.Path | None

    @classmethod
    def of(cls, dataset: DataSet, key: str) -> "Store":
        cache = cache_folder() / "data"
        root, name = io.as_path(dataset.prepared or cache), f"{dataset.kind}-{key}"
        if is_remote(root):
            return cls(cache / name, root / name)
        return cls(root.absolute() / name, None)

    def open(self) -> Contents | None:
        """The stored examples, or None unless they are all there."""
        from octaflow_jax.datasets.builders import StoredRecords

        if self.remote:
            _copy(self.remote, self.local)
            _copy(self.local, self.remote)
        if not (ready := _read_ready(self.local)):
            return None
        records = StoredRecords(self.local / ready["folder"])
        location = str((self.remote or self.local) / ready["folder"])
        return Contents(records, ready["names"], ready["hashes"], location)

    def write(self, dataset: DataSet, examples: Iterable[Example]) -> None:
        """Stores the examples. If they raise an error, nothing is kept."""
        from octaflow_jax.datasets.builders import build

        ready: dict[str, Any] = {"version": FORMAT_VERSION, "names": [], "hashes": []}

        def noted() -> Iterable[Example]:
            for example in examples:
                ready["names"].append(example["name"])
                ready["hashes"].append(example["hash"])
                yield example

        own = self.local / uuid.uuid4().hex[:12]
        published = False
        try:
            own.mkdir(parents=True)
            self._remove_abandoned()
            folder = pathlib.Path(build(dataset, noted(), own))
            ready["folder"] = folder.relative_to(self.local).as_posix()
            ready["sizes"] = {file.name: file.stat().st_size for file in folder.iterdir()}
            if not _read_ready(self.local):  # Unless another process was faster.
                io.write_json(self.local / READY, ready)
                published = True
        except (OSError, RuntimeError) as error:  # The record writer's errors are the latter.
            raise OSError(
                f"{self.local.parent}: cannot store the prepared data ({error}); "
                "choose another folder with --prepared"
            ) from error
        finally:
            if not published:
                shutil.rmtree(own, ignore_errors=True)

    def _remove_abandoned(self) -> None:
        for build in self.local.iterdir():
            if build.is_dir() and time.time() - build.stat().st_mtime > ABANDONED_SECONDS:
                shutil.rmtree(build, ignore_errors=True)


def _read_ready(place: pathlib.Path) -> dict[str, Any] | None:
    """The record of a finished build whose files are whole."""
    try:
        ready = io.read_stored(place / READY, FORMAT_VERSION, "folder", "sizes", key="version")
        if not ready:
            return None
        sizes = {name: _size(place / ready["folder"] / name) for name in ready["sizes"]}
    except (io.DamagedError, FileNotFoundError, NotADirectoryError):
        return None
    return ready if sizes == ready["sizes"] else None


def _size(file: pathlib.Path) -> int:
    status: Any = file.stat()
    return status.length if is_remote(file) else status.st_size


def _copy(source: pathlib.Path, target: pathlib.Path) -> None:
    """Copies a finished build to a place that has none, with its record last."""
    if _read_ready(target) or not (ready := _read_ready(source)):
        return
    for name in ready["sizes"]:
        file = f"{ready['folder']}/{name}"
        io.write_bytes(target / file, (source / file).read_bytes())
    io.write_json(target / READY, ready)
