"""Keeps a model's outputs intact while it is fine-tuned on scans that have no labels for them."""

import numpy as np

from octaflow_jax.inference.model import Model
from octaflow_jax.tasks.task import Example
from octaflow_jax.training.batches import Source


class WithOwnMaps:
    """A source in which a scan that lacks a label in `names` gets `own_<name>` from `start`."""

    def __init__(self, source: Source, start: Model, names: list[str]) -> None:
        self.source, self.hashes = source, source.hashes

        def own(example: Example) -> Example:
            lacking = [name for name in names if name not in example]
            maps = start.predict_pixels(example["image"]).maps if lacking else {}
            return {f"own_{name}": maps[name].astype(np.float16) for name in lacking}

        self._own = [own(source[index]) for index in range(len(source))]

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, index: int) -> Example:
        return {**self.source[index], **self._own[index]}
