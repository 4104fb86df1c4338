"""The indexable sources that training and evaluation read."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Protocol

from octaflow_jax.datasets.examples import Example, expand


class Records(Protocol):
    def __getitem__(self, index: int, /) -> Example: ...


@dataclasses.dataclass(frozen=True)
class Contents:
    """Every example of a data set in its compact form, in memory or on disk."""

    records: Records
    names: Sequence[str]
    hashes: Sequence[str]
    location: str = "memory"


class Source:
    """Some examples of a data set. Threads may read it at the same time.

    An example is a dict of `name`, `hash` and arrays [H, W]: `image` (float32, 0..255), `valid`
    (bool), and the labels that it has: `odt` (uint16, speed × 1000), `speed` (float32), and bool
    masks such as `vessels`. The arrays may be shared, so do not write to them.
    """

    def __init__(self, contents: Contents, indices: Sequence[int]) -> None:
        self._records, self._indices = contents.records, indices
        self.names = [contents.names[index] for index in indices]
        self.hashes = [contents.hashes[index] for index in indices]

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, index: int) -> Example:
        return expand(self._records[self._indices[index]])

    def __iter__(self) -> Iterator[Example]:
        return (self[index] for index in range(len(self)))


@dataclasses.dataclass(frozen=True)
class Splits:
    """A data set's splits, any of which may be empty."""

    train: Source
    validation: Source
    test: Source
    all: Source
    animals: Sequence[str]  # of each example of `all`; "" if unknown
    folds: Sequence[int | None]  # of each example of `all`; None if the set has no folds
    location: str  # where the examples are kept
