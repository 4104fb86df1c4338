"""Keeps a flow model's vessel output intact while it is fine-tuned on pairs that have no masks."""

from octaflow_jax.inference.model import Model
from octaflow_jax.tasks.task import Example
from octaflow_jax.training.batches import Source


class WithOwnVessels:
    """A source in which scans without a vessel mask get the starting model's."""

    def __init__(self, source: Source, start: Model) -> None:
        self.source, self.hashes = source, source.hashes
        self._masks = {
            index: start.predict_pixels(example["image"]).vessels > 0.5
            for index in range(len(source))
            if "vessels" not in (example := source[index])
        }

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, index: int) -> Example:
        return {"vessels": self._masks.get(index), **self.source[index]}
