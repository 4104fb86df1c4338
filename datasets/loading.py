"""From the description of a data set to its splits: checked, prepared on demand, never stale."""

import functools
from collections.abc import Callable, Iterator, Sequence

import tqdm

from octaflow_jax import io
from octaflow_jax.datasets import examples, splitting
from octaflow_jax.datasets.description import SEEDS_PER_SET, DataSet
from octaflow_jax.datasets.examples import Checked, Example
from octaflow_jax.datasets.folders import Entry, detect_kind, find_entries
from octaflow_jax.datasets.sources import Contents, Source, Splits
from octaflow_jax.datasets.store import Store, content_key
from octaflow_jax.errors import InputError
from octaflow_jax.parallel import parallel_map

__all__ = ["Source", "Splits", "detect_kind", "list_entries", "load"]

REMEMBERED_SETS = 8
_in_memory: dict[str, Contents] = {}  # by content key, so that further folds reuse the examples


def load(dataset: DataSet) -> Splits:
    """The splits of a data set. Raises one `InputError` that lists every problem, by file."""
    entries, problems = list_entries(dataset)
    key = content_key(dataset, entries)
    store = Store.of(dataset, key)
    contents = _in_memory.get(key) if dataset.in_memory else store.open()

    if contents:
        hashes = contents.hashes
    elif dataset.synthetic and not dataset.in_memory:
        hashes = [""] * len(entries)
    else:
        read = examples.make if dataset.in_memory else examples.check
        checked = list(_each(read, dataset, entries, "reading"))
        hashes = [each.hash for each in checked]
        problems += [problem for each in checked for problem in each.problems]
        if dataset.in_memory and not problems:
            contents = _remember(key, entries, checked)
    assignment = splitting.assign(dataset, entries, hashes)
    if problems := problems + assignment.problems:
        count = f"{len(problems)} problem{'s' * (len(problems) > 1)}"
        raise InputError("\n  ".join([f"{dataset.path or dataset.kind} has {count}:", *problems]))

    if not contents:
        store.write(dataset, _unchanged_examples(dataset, entries, key))
        contents = store.open()
    if not contents:
        raise InputError(f"{store.local}: was removed while it was being prepared; run again")
    train, validation, test = (
        Source(contents, [index for index, split in enumerate(assignment.splits) if split == name])
        for name in ("train", "validation", "test")
    )
    whole = Source(contents, range(len(entries)))
    return Splits(
        train, validation, test, whole, assignment.animals, assignment.folds, contents.location
    )


def list_entries(dataset: DataSet) -> tuple[list[Entry], list[str]]:
    """The examples, not yet read, and what is wrong with their folder's layout."""
    if dataset.synthetic:
        first, prefix = dataset.seed * SEEDS_PER_SET, dataset.kind.removeprefix("synthetic_")
        return [Entry(f"{prefix}_{s}", seed=s) for s in range(first, first + dataset.count)], []
    io.ReadOptions(dataset.bit_depth, dataset.crop, dataset.ignore)  # Said once, not for each file.
    entries, problems = find_entries(dataset)
    by_value = dataset.label == "artery_vein" and any("label" in entry.files for entry in entries)
    if by_value and (not dataset.artery or not dataset.vein or dataset.artery == dataset.vein):
        raise InputError(
            f"{dataset.path}: state which label value is which, as in --artery 1 --vein 2 or "
            "--artery 255,0,0 --vein 0,0,255"
        )
    return entries, problems


def _each(
    function: Callable[[DataSet, Entry], Checked],
    dataset: DataSet,
    entries: Sequence[Entry],
    action: str,
) -> Iterator[Checked]:
    results = parallel_map(functools.partial(function, dataset), entries)
    yield from tqdm.tqdm(results, action, len(entries), leave=False, unit="scan", disable=None)


def _unchanged_examples(dataset: DataSet, entries: Sequence[Entry], key: str) -> Iterator[Example]:
    for checked in _each(examples.make, dataset, entries, "preparing"):
        if checked.problems:
            raise InputError(checked.problems[0])
        yield checked.example
    if not dataset.synthetic and content_key(dataset, entries) != key:
        raise InputError(f"{dataset.path}: changed while it was being prepared; run again")


def _remember(key: str, entries: Sequence[Entry], checked: Sequence[Checked]) -> Contents:
    if len(_in_memory) >= REMEMBERED_SETS:
        del _in_memory[next(iter(_in_memory))]
    names, hashes = [entry.name for entry in entries], [each.hash for each in checked]
    _in_memory[key] = Contents([each.example for each in checked], names, hashes)
    return _in_memory[key]
