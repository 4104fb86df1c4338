"""Training batches from indexable data sources. A batch depends only on the seed and the step."""

import functools
from collections.abc import Mapping, Sequence
from typing import Protocol

import numpy as np

from octaflow_jax.errors import InputError
from octaflow_jax.tasks.task import Arrays, Example, Task
from octaflow_jax.training import devices

CACHE_BYTES = 4 << 30


class Source(Protocol):
    """Examples by index, with their content hashes."""

    @property
    def hashes(self) -> Sequence[str]: ...
    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Example: ...


class Prepared:
    """The examples of named sources as a task prepares them, kept in memory while they fit."""

    def __init__(self, task: Task, sources: Mapping[str, Source]) -> None:
        self.task, self.sources = task, sources
        self.sizes = {name: len(source) for name, source in sources.items() if len(source)}
        self._kept: dict[tuple[str, int], Arrays] = {}
        self._room = CACHE_BYTES

    def get(self, name: str, index: int) -> Arrays:
        if (name, index) in self._kept:
            return self._kept[name, index]
        arrays = self.task.prepare(self.sources[name][index])
        if self._room > 0:
            self._room -= sum(np.asarray(array).nbytes for array in arrays.values())
            self._kept[name, index] = arrays
        return arrays


class Batches:
    """Shuffles each source anew for each pass, and mixes the sources in their shares."""

    def __init__(self, examples: Prepared, weights: Mapping[str, float], size: int, seed: int):
        self.examples, self.size, self.seed = examples, size, seed
        weights = weights or examples.sizes
        if set(weights) - set(examples.sources) or set(examples.sizes) - set(weights):
            raise InputError(f"weights must name the data sets: {', '.join(examples.sources)}")
        shares = {name: weights[name] for name in examples.sizes if weights[name] > 0}
        if not shares:
            raise InputError("there is no example to train on")
        self.epoch = sum(examples.sizes[name] for name in shares)
        scale = (self.epoch if len(shares) == 1 else max(self.epoch, 1000)) / sum(shares.values())
        self._quotas = {name: max(round(share * scale), 1) for name, share in shares.items()}
        self._names = list(self._quotas)
        # One round of draws, with each source's turns spread evenly through it.
        turns = [((k + 0.5) / n, name, k) for name, n in self._quotas.items() for k in range(n)]
        self._round = [(name, k) for _, name, k in sorted(turns)]

    def draw(self, number: int) -> tuple[str, int]:
        """The source and index of the run's example of this number."""
        rounds, turn = divmod(number, len(self._round))
        name, k = self._round[turn]
        size = self.examples.sizes[name]
        passes, place = divmod(rounds * self._quotas[name] + k, size)
        return name, int(_shuffled(size, self.seed, self._names.index(name), passes)[place])

    def __call__(self, step: int) -> Arrays:
        """This host's part of a step's batch."""
        numbers = [step * self.size + position for position in devices.local_positions(self.size)]
        return devices.stack([self.example(number) for number in numbers])

    def example(self, number: int) -> Arrays:
        rng = np.random.default_rng([self.seed, number])
        return self.examples.task.cut(self.examples.get(*self.draw(number)), rng)


@functools.lru_cache(maxsize=64)
def _shuffled(size: int, seed: int, source: int, passes: int) -> np.ndarray:
    return np.random.default_rng([seed, source, passes, size]).permutation(size)
