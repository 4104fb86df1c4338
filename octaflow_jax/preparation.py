"""Checks a data set and stores it for training."""

import collections
import dataclasses
import os
from typing import Any

from octaflow_jax import io
from octaflow_jax.datasets import loading
from octaflow_jax.datasets.description import DataSet
from octaflow_jax.datasets.sources import Splits

SPLITS = ("train", "validation", "test")


def prepare(data: io.PathLike | DataSet, **fields: Any) -> Splits:
    """Checks every file of a data set, stores it with TFDS unless that is done, and splits it.

    `train` and `evaluate` do the same on demand, and reuse what is stored.

    Args:
        data: A folder of pairs (octa/, odt/) or of masks (image/, label/), or a `DataSet`.
        **fields: Fields of the `DataSet`, such as `fold=0` or `label="faz"`.

    Returns:
        The `train`, `validation` and `test` sources, and `all`.

    Raises:
        InputError: With every problem that was found, a line each.
    """
    if isinstance(data, DataSet):
        return loading.load(dataclasses.replace(data, **fields))
    dataset = DataSet(path=os.fspath(data), **fields)
    if "kind" not in fields and (not dataset.lists or "label" in fields):
        dataset = dataclasses.replace(dataset, kind=loading.detect_kind(data))
    return loading.load(dataset)


def split_table(splits: Splits) -> list[dict[str, Any]]:
    """A row for each example: its name, animal, fold and split."""
    split_of = {name: split for split in SPLITS for name in getattr(splits, split).names}
    return [
        {"scan": name, "animal": animal, "fold": fold, "split": split_of[name]}
        for name, animal, fold in zip(splits.all.names, splits.animals, splits.folds, strict=True)
    ]


def summary(splits: Splits) -> str:
    """What was prepared, in a few lines."""
    labels = sorted(splits.all[0].keys() - {"name", "hash", "image", "valid"})
    animals = len(set(splits.animals) - {""})
    lines = [
        f"{len(splits.all)} scans{f' of {animals} animals' if animals else ''}, "
        f"labelled with {', '.join(labels)}; no problems.",
        "Splits: " + ", ".join(f"{split} {len(getattr(splits, split))}" for split in SPLITS),
    ]
    if sizes := collections.Counter(fold for fold in splits.folds if fold is not None):
        lines.append("Scans in each fold: " + ", ".join(str(sizes[fold]) for fold in sorted(sizes)))
    elif not len(splits.test):
        lines.append(
            "No folds: they need an animal for each (subfolders or --groups), or --ungrouped. "
            "Fine-tuning needs none."
        )
    first: dict[str, str] = {}
    for name, digest in zip(splits.all.names, splits.all.hashes, strict=True):
        if first.setdefault(digest, name) != name:
            lines.append(f"{name} is a duplicate of {first[digest]}; they stay in one split.")
    return "\n".join([*lines, f"Stored in {splits.location}"])
