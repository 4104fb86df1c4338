"""Pairs each scan of a folder with its labels, by the folder's layout or by split files."""

import collections
import dataclasses
import pathlib
import re
import unicodedata
from collections.abc import Iterable, Iterator

from octaflow_jax import io
from octaflow_jax.datasets.description import DataSet, Kind
from octaflow_jax.errors import InputError
from octaflow_jax.io.discovery import IMAGE_FOLDERS, LABEL_FOLDERS
from octaflow_jax.io.paths import without_suffix

ROLES = dict.fromkeys(IMAGE_FOLDERS, "image") | LABEL_FOLDERS
FLOW_ROLES = frozenset({"odt", "speed", "vessels", "valid"})
MASK_ROLES = frozenset(LABEL_FOLDERS.values()) - {"odt", "speed"}
SPLIT_FOLDERS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "validation"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
# What people add to a stem to say which file of a pair it is, as in 12_mask or G_12.
AFFIXES = "|".join([*ROLES, "img", "gt", "seg", "segmentation", "manual"])
AFFIX = re.compile(rf"(?<![^/])(?:{AFFIXES}|g)[ _.-]+|[ _.-]+(?:{AFFIXES})$")


@dataclasses.dataclass(frozen=True)
class Entry:
    """One example, not yet read."""

    name: str
    files: dict[str, pathlib.Path] = dataclasses.field(default_factory=dict)  # by role
    split: str = ""  # where the user has put it, if anywhere
    seed: int = 0  # of a synthetic example

    def __str__(self) -> str:
        return str(self.files.get("image", self.name))


def detect_kind(path: io.PathLike) -> Kind:
    """Whether a folder holds `pairs` or `masks`."""
    root = _existing(path)
    roles = {_place(root, file)[0] for file in io.list_images(root)}
    if "odt" in roles:
        return "pairs"
    if roles & (MASK_ROLES - {"valid"}):
        return "masks"
    raise InputError(f"{path}: expected images in octa/ and odt/, or in image/ and label/")


def find_entries(dataset: DataSet) -> tuple[list[Entry], list[str]]:
    """The examples of a folder, and what is wrong with its layout."""
    root = _existing(dataset.path)
    if dataset.name and not dataset.lists and (root / dataset.name).is_dir():
        root = root / dataset.name
    files = io.list_images(root)
    label = "label" if dataset.kind == "masks" else "odt"
    entries, problems = _pair(root, files, MASK_ROLES if label == "label" else FLOW_ROLES)
    if dataset.lists:
        entries, problems = _listed(dataset, root, files, entries, label)
    if not entries and not problems:
        expected = "image/ and label/" if label == "label" else "octa/ and odt/"
        raise InputError(f"{root}: expected images in {expected}, with the same file stems")
    needed = label == "odt" or any(label in entry.files for entry in entries)
    for entry in entries:
        if (needed and label not in entry.files) or not set(entry.files) - {"image", "valid"}:
            problems.append(f"{entry}: is unpaired; {label}/ has no file with its stem")
    return entries, problems


def match_key(text: str) -> str:
    """A path as people may type it again: in any case, with either slash, without its suffix."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("\\", "/")
    return without_suffix("/".join(part for part in text.split("/") if part not in ("", ".")))


def _existing(path: io.PathLike) -> pathlib.Path:
    if not path:
        raise InputError("no data folder was given; pass --data DIR")
    if not io.as_path(path).is_dir():
        raise InputError(f"{path}: no such folder")
    return io.as_path(path)


def _place(root: pathlib.Path, file: pathlib.Path) -> tuple[str, str]:
    """A file's role, by the nearest folder that names one, and its name without that folder."""
    *folders, last = file.parts[len(root.parts) :]
    for index in reversed(range(len(folders))):
        if role := ROLES.get(folders[index].lower()):
            return role, "/".join([*folders[:index], *folders[index + 1 :], without_suffix(last)])
    return "", "/".join([*folders, without_suffix(last)])


def _pair(
    root: pathlib.Path, files: Iterable[pathlib.Path], roles: frozenset[str]
) -> tuple[list[Entry], list[str]]:
    placed = [(*_place(root, file), file) for file in files]
    entries: dict[str, Entry] = {}
    problems = []
    for role, name, file in placed:
        if role == "image":
            splits = filter(
                None, (SPLIT_FOLDERS.get(part.lower()) for part in name.split("/")[:-1])
            )
            entry = Entry(name, {role: file}, next(splits, ""))
            if (first := entries.setdefault(_stem_key(name), entry)) is not entry:
                problems.append(f"{file}: has the same stem as {first}; remove or rename one")
    bare = collections.defaultdict(list)
    for key, entry in entries.items():
        bare[AFFIX.sub("", key)].append(entry)
    for role, name, file in placed:
        if role in roles:
            key = _stem_key(name)
            owners = [entries[key]] if key in entries else bare[AFFIX.sub("", key)]
            if len(owners) != 1:
                problems.append(f"{file}: is unpaired; no scan has its stem")
            elif (other := owners[0].files.setdefault(role, file)) is not file:
                problems.append(f"{file}: is for the same scan as {other}; remove or rename one")
    return _with_test_split(list(entries.values())), problems


def _stem_key(name: str) -> str:
    return match_key(f"{name}.png")


def _with_test_split(entries: list[Entry]) -> list[Entry]:
    """Beside train/ alone, val/ is what results are reported on, so nothing is selected on it."""
    if {entry.split for entry in entries} - {""} != {"train", "validation"}:
        return entries
    return [dataclasses.replace(e, split=e.split.replace("validation", "test")) for e in entries]


def _listed(
    dataset: DataSet,
    root: pathlib.Path,
    files: list[pathlib.Path],
    paired: list[Entry],
    label: str,
) -> tuple[list[Entry], list[str]]:
    """The examples that split files name. With no list for training, that is all the others."""
    by_image = {entry.files["image"]: entry for entry in paired}
    index = _FileIndex(root, files, paired)
    entries: dict[pathlib.Path, Entry] = {}
    problems = []
    for split, where, names in _lines(dataset):
        try:
            image, *labels = map(index.find, names[:2])
        except InputError as error:
            problems.append(f"{where}: {error}")
            continue
        known = by_image.get(image) or Entry(_place(root, image)[1], {"image": image})
        entry = Entry(known.name, known.files | dict(zip([label], labels, strict=False)), split)
        if (first := entries.setdefault(image, entry)).split != split:
            problems.append(f"{where}: {image} is in two splits, {first.split} and {split}")
        elif first != entry:
            problems.append(f"{where}: {image} is listed with two different labels")
    if not dataset.train_list:
        for image, entry in by_image.items():
            entries.setdefault(image, dataclasses.replace(entry, split="train"))
    return [entries[file] for file in files if file in entries], problems


def _lines(dataset: DataSet) -> Iterator[tuple[str, str, list[str]]]:
    for split, file in dataset.lists.items():
        for where, names in io.read_file_list(beside(dataset, file)):
            yield split, where, names


def beside(dataset: DataSet, file: str) -> pathlib.Path:
    """A table's path: as given or, if nothing is there, inside the data folder."""
    given = io.as_path(file)
    inside = given if given.exists() else io.as_path(dataset.path) / file
    return inside if inside.exists() else given


class _FileIndex:
    """Looks up the paths of a split file: relative to the root, absolute, or a scan's name."""

    def __init__(self, root: pathlib.Path, files: list[pathlib.Path], paired: list[Entry]) -> None:
        self.root = root
        self.files = collections.defaultdict(list)
        for file in files:
            for spelling in {"/".join(file.parts[len(root.parts) :]), str(file)}:
                self.files[match_key(spelling)].append(file)
        for entry in paired:
            self.files.setdefault(_stem_key(entry.name), [entry.files["image"]])

    def find(self, name: str) -> pathlib.Path:
        found = self.files.get(match_key(name), [])
        if len(found) > 1:
            found = [file for file in found if name.endswith(file.name)]
        if len(found) != 1:
            raise InputError(f"there is no {name} in {self.root}")
        return found[0]
