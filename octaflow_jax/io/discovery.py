"""Finds the scans among a user's files, and gives each a name of its own for its outputs."""

import collections
import dataclasses
import fnmatch
import glob
import os
import pathlib
import re
import unicodedata
from collections.abc import Iterable, Iterator

from octaflow_jax.errors import InputError
from octaflow_jax.io.decoding import is_dicom
from octaflow_jax.io.paths import (
    IMAGE_SUFFIXES,
    PathLike,
    as_path,
    is_remote,
    resolved,
    without_suffix,
)
from octaflow_jax.io.stored import read_stored
from octaflow_jax.io.writing import write_json

MARKER = ".octaflow-output"
MARKER_VERSION = 1
SYSTEM_NAMES = frozenset({"__macosx", "$recycle.bin", "@eadir", "dicomdir"})
DOCUMENT_SUFFIXES = (
    ".txt",
    ".md",
    ".csv",
    ".xlsx",
    ".json",
    ".html",
    ".pdf",
    ".docx",
    ".db",
    ".ini",
)

# The folders of a data set, by what they hold.
IMAGE_FOLDERS = ("octa", "image", "images")
LABEL_FOLDERS = {
    **dict.fromkeys(("label", "labels", "mask", "masks"), "label"),
    **{name: name for name in ("odt", "speed", "valid", "thick", "thin")},
    **{name: name for name in ("vessels", "large_vessels", "faz", "arteries", "veins")},
}


@dataclasses.dataclass(frozen=True)
class ScanFile:
    path: pathlib.Path
    name: str  # The stem of its outputs: unique in the run, and it may hold "/".


def find_scans(paths: PathLike | Iterable[PathLike], out: PathLike | None = None) -> list[ScanFile]:
    """The given files, and the scans in the given folders at any depth.

    Folders are searched without their hidden files, other documents, earlier outputs (see
    `mark_output`) and the labels of a data set. A scan is named by its path below the given folder;
    where two names would clash, the parent folder or the extension is added.
    """
    roots = [as_path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if out is not None and as_path(out).exists() and not as_path(out).is_dir():
        raise InputError(f"{out}: is a file; the output must be a folder")
    # Several paths may come from a shell's `*`, which also matches documents and earlier results.
    several = len(roots) > 1
    outputs = _output_globs(as_path(out)) if several and out is not None else ()
    found: dict[str, tuple[pathlib.Path, int]] = {}
    for root in roots:
        if not root.exists():
            raise InputError(f"{root}: no such file or folder")
        if root.is_dir():
            files = list(_walk(root, outputs, frozenset(), labels=False))
            if not files and not outputs:
                raise InputError(f"{root}: holds no scans (PNG, TIFF, JPEG, BMP, DICOM or .npy)")
        else:
            unwanted = root.suffix.lower() in DOCUMENT_SUFFIXES or _is_output(root, outputs)
            files = [] if several and unwanted else [root]
        for file in files:
            found.setdefault(_absolute(file), (file, max(1, len(file.parts) - len(root.parts))))
    if not found:
        raise InputError("no scans were given; name a file or a folder")
    names = _unique_names({whole: depth for whole, (_, depth) in found.items()})
    return [ScanFile(file, names[whole]) for whole, (file, _) in found.items()]


def list_images(folder: PathLike) -> list[pathlib.Path]:
    """Every image below a folder, labels included, in natural order (2 before 10)."""
    return list(_walk(as_path(folder), (), frozenset(), labels=True))


def mark_output(folder: PathLike, *patterns: str) -> None:
    """Creates an output folder, and notes in it which images are results and never scans.

    Args:
        folder: The output folder.
        patterns: Globs of the images that will be written, relative to the folder; "*" also
            matches "/". With none, the whole folder is output, so it must hold no other images.
    """
    folder = as_path(folder)
    known = _marked_patterns(folder)
    if not patterns and "*" not in known and folder.is_dir() and list_images(folder):
        raise InputError(f"{folder}: already holds images; give the results a folder of their own")
    outputs = sorted({*known, *(patterns or ["*"])})
    write_json(folder / MARKER, {"version": MARKER_VERSION, "outputs": outputs})


def _marked_patterns(folder: pathlib.Path) -> list[str]:
    remedy = "delete it and the results beside it"
    marker = read_stored(folder / MARKER, MARKER_VERSION, "outputs", key="version", remedy=remedy)
    return marker["outputs"] if marker else []


def _absolute(path: pathlib.Path) -> str:
    return str(path) if is_remote(path) else os.path.normpath(path.absolute())


def _output_globs(folder: pathlib.Path) -> tuple[str, ...]:
    return tuple(f"{glob.escape(_absolute(folder))}/{each}" for each in _marked_patterns(folder))


def _is_output(file: pathlib.Path, globs: tuple[str, ...]) -> bool:
    return any(fnmatch.fnmatch(_absolute(file), each) for each in globs)


def _walk(
    folder: pathlib.Path,
    outputs: tuple[str, ...],
    ancestors: frozenset[str],
    labels: bool,
) -> Iterator[pathlib.Path]:
    real = str(resolved(folder))
    if real in ancestors:  # A link that leads back up.
        return
    outputs += _output_globs(folder)
    entries = [
        entry
        for entry in sorted(folder.iterdir(), key=_natural_order)
        if not entry.name.startswith(".") and entry.name.lower() not in SYSTEM_NAMES
    ]
    in_data_set = not labels and any(entry.name.lower() in IMAGE_FOLDERS for entry in entries)
    for entry in entries:
        if entry.is_dir():
            if not (in_data_set and entry.name.lower() in LABEL_FOLDERS):
                yield from _walk(entry, outputs, ancestors | {real}, labels)
        elif _is_image(entry) and not _is_output(entry, outputs):
            yield entry


def _natural_order(path: pathlib.Path) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), path.name.lower()), path.name


def _is_image(path: pathlib.Path) -> bool:
    if path.suffix.lower() in IMAGE_SUFFIXES:
        return True
    if path.suffix[1:].isalpha() or not path.is_file():
        return False
    with path.open("rb") as file:  # DICOM files often have no extension.
        return is_dicom(file.read(132))


def _unique_names(depths: dict[str, int]) -> dict[str, str]:
    """Names each absolute path by its last `depth` parts, and by more of it where names clash."""
    parts = {path: pathlib.PurePath(path).parts[1:] for path in depths}
    names = {path: without_suffix("/".join(parts[path][-n:])) for path, n in depths.items()}
    while clashes := _clashes(names):
        for paths in clashes:
            folders = {parts[path][:-1] for path in paths}
            suffixes = {pathlib.PurePath(path).suffix.lower() for path in paths}
            deeper = [path for path in paths if names[path].count("/") + 1 < len(parts[path])]
            if len(folders) > 1 and deeper:
                for path in deeper:
                    names[path] = f"{parts[path][-names[path].count('/') - 2]}/{names[path]}"
                continue
            for number, path in enumerate(paths, start=1):
                suffix = pathlib.PurePath(path).suffix[1:].lower()
                names[path] += f"_{suffix if len(suffixes) == len(paths) else number}"
    return names


def _clashes(names: dict[str, str]) -> list[list[str]]:
    holders = collections.defaultdict(list)
    for path, name in names.items():
        # Some file systems ignore case, and "a_large" + "_vessels" is "a" + "_large_vessels".
        holders[unicodedata.normalize("NFC", name).casefold().removesuffix("_large")].append(path)
    return [paths for paths in holders.values() if len(paths) > 1]
