"""Folds and splits that keep each animal's scans together, and depend on names alone."""

import collections
import dataclasses
import hashlib
import itertools
import os
from collections.abc import Sequence

from octaflow_jax import io
from octaflow_jax.datasets.description import DataSet
from octaflow_jax.datasets.folders import SPLIT_FOLDERS, Entry, beside, match_key

GROUP_COLUMNS = {
    "file": ("scan", "image", "filename", "name", "octa", "path", "stem"),
    "animal": (
        "animal_id",
        "mouse",
        "mouse_id",
        "subject",
        "subject_id",
        "patient",
        "patient_id",
        "group",
    ),
}


@dataclasses.dataclass(frozen=True)
class Assignment:
    """For each example: its split, its animal ("" if unknown) and its fold (None without folds)."""

    splits: list[str]
    animals: list[str]
    folds: list[int | None]
    problems: list[str]


def assign(dataset: DataSet, entries: Sequence[Entry], hashes: Sequence[str]) -> Assignment:
    """Splits the examples. `hashes` identify their scans, and are "" for unreadable ones."""
    animals, problems = (
        _from_table(dataset, entries) if dataset.groups else (_subfolders(entries), [])
    )
    # A scan of an unknown animal is a group of its own, together with any copies of it.
    first_copy: dict[str, str] = {}
    groups = [
        animal or first_copy.setdefault(digest or entry.name, f"/{entry.name}")
        for entry, animal, digest in zip(entries, animals, hashes, strict=True)
    ]
    given = [entry.split for entry in entries]
    folds: list[int | None] = [None] * len(entries)
    if dataset.lists or {"validation", "test"} & set(given):
        splits = [split or "train" for split in given]
        if dataset.fold and "{fold}" not in str(dataset.test_list):
            problems.append(
                f"{dataset.path}: its test split is fixed, so it has no fold {dataset.fold}; "
                "for cross-validation give split files with {fold} in their names, or one folder"
            )
        if dataset.groups:
            problems += _shared("is of the same animal as", entries, animals, splits, "split")
        problems += _shared("is the same scan as", entries, hashes, splits, "split")
    else:
        obstacle = _fold_obstacle(dataset, entries, animals, len(set(groups)))
        if not obstacle:
            folds = list(_folds(groups, dataset.folds))
        elif dataset.fold is not None:
            problems.append(obstacle)
        splits = ["test" if f is not None and f == dataset.fold else "train" for f in folds]
    if dataset.validation or dataset.fold is not None:
        within = [
            f"{split}/{digest}" * bool(digest) for split, digest in zip(given, hashes, strict=True)
        ]
        problems += _shared("is the same scan as", entries, within, groups, "animal")
    if "validation" not in splits:
        splits = _with_validation(splits, groups, dataset.validation)
    return Assignment(splits, animals, folds, problems)


def _subfolders(entries: Sequence[Entry]) -> list[str]:
    """The first level of folders at which the scans differ."""
    paths = [
        [part for part in entry.name.split("/")[:-1] if part.lower() not in SPLIT_FOLDERS]
        for entry in entries
    ]
    shared = itertools.takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False))
    level = len(list(shared))
    return [path[level] if len(path) > level else "" for path in paths]


def _from_table(dataset: DataSet, entries: Sequence[Entry]) -> tuple[list[str], list[str]]:
    table = io.read_table(beside(dataset, dataset.groups), GROUP_COLUMNS, ("file", "animal"))
    stated = collections.defaultdict(set)
    for row in table.rows:
        if row.text("animal"):
            stated[match_key(row.text("file"))].add(" ".join(row.text("animal").casefold().split()))
    animals, problems = [], []
    for entry in entries:
        # A row may give the scan's name, or any tail of its path; the longest match holds.
        paths = [match_key(f"{entry.name}.png").split("/"), match_key(str(entry)).split("/")]
        tails = {"/".join(path[start:]) for path in paths for start in range(len(path))}
        found = stated[max(sorted(tails & stated.keys()), key=len, default="/")]
        animals.append(min(found, default=""))
        if len(found) != 1:
            fault = (
                f"gives it several animals ({', '.join(sorted(found))})" if found else "lacks it"
            )
            problems.append(f"{entry}: {dataset.groups} {fault}")
    return animals, problems


def _fold_obstacle(
    dataset: DataSet, entries: Sequence[Entry], animals: list[str], groups: int
) -> str:
    """Why there can be no folds, or ""."""
    unknown = [entry for entry, animal in zip(entries, animals, strict=True) if not animal]
    if unknown and not (dataset.ungrouped or dataset.synthetic):
        return (
            f"{unknown[0]}: the animal of this scan (and of {len(unknown) - 1} more) is unknown, "
            "so a test fold could share animals with training; put each animal in a subfolder, "
            "give --groups TABLE (columns file, animal), or split by scan with --ungrouped"
        )
    if groups < dataset.folds:
        unit = "scans" if unknown else "animals"
        return f"{dataset.path or dataset.kind}: {groups} {unit} cannot fill {dataset.folds} folds"
    return ""


def _shuffled(groups: Sequence[str], salt: str) -> list[str]:
    return sorted(set(groups), key=lambda group: hashlib.sha256(os.fsencode(salt + group)).digest())


def _folds(groups: Sequence[str], count: int) -> list[int]:
    """Deals the groups out, largest first, each to the fold that is smallest so far."""
    sizes, totals, fold_of = collections.Counter(groups), [0] * count, {}
    for group in sorted(_shuffled(groups, "fold"), key=lambda group: -sizes[group]):
        fold_of[group] = totals.index(min(totals))
        totals[fold_of[group]] += sizes[group]
    return [fold_of[group] for group in groups]


def _with_validation(splits: list[str], groups: Sequence[str], share: float) -> list[str]:
    placed = list(zip(splits, groups, strict=True))
    candidates = _shuffled([group for split, group in placed if split == "train"], "validation")
    count = min(max(1, round(share * len(candidates))), len(candidates) - 1) if share else 0
    chosen = {("train", group) for group in candidates[:count]}
    return ["validation" if place in chosen else place[0] for place in placed]


def _shared(
    relation: str, entries: Sequence[Entry], keys: Sequence[str], places: Sequence[str], unit: str
) -> list[str]:
    """A problem for each example whose key has been seen in another place."""
    first: dict[str, tuple[Entry, str]] = {}
    problems = []
    for entry, key, place in zip(entries, keys, places, strict=True):
        other, other_place = first.setdefault(key, (entry, place))
        if key and other_place != place:
            problems.append(
                f"{entry}: {relation} {other}, but under another {unit} "
                f"({place} and {other_place}); a duplicate would leak between splits"
            )
    return problems
