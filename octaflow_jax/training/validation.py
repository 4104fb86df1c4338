"""Scores whole scans of mixed sizes across all devices, and ranks weights by those scores."""

import collections
import math
from collections.abc import Callable, Iterator, Mapping

import jax
import numpy as np

from octaflow_jax.errors import InputError
from octaflow_jax.inference import tiling
from octaflow_jax.models.network import Geometry
from octaflow_jax.tasks.task import Arrays, Panel, window
from octaflow_jax.training import devices
from octaflow_jax.training.batches import Prepared
from octaflow_jax.training.steps import Tree

Shape = tuple[int, int]


class Validation:
    """A scan is padded as for prediction, so its score never depends on its neighbours.

    Scans larger than the network's tile are scored on their centre.
    """

    def __init__(self, examples: Prepared, geometry: Geometry, pixels_a_device: int) -> None:
        self.examples, self.pixels_a_device = examples, pixels_a_device
        self.by_shape: dict[Shape, list[tuple[str, int]]] = collections.defaultdict(list)
        for name, size in examples.sizes.items():
            for index in range(size):
                tile = tiling.plan(examples.get(name, index)["valid"].shape, geometry)[0]
                self.by_shape[tile.rows.side, tile.cols.side].append((name, index))

    def __call__(self, step: Callable, variables: Tree) -> tuple[dict[str, float], list[Panel]]:
        """The means over images, also as `SET/metric` if there are several sets, and a picture."""
        totals: dict[str, np.ndarray] = collections.defaultdict(lambda: np.zeros(()))
        panels: list[Panel] = []
        for batch, members in self._batches():
            sums, maps = jax.device_get(step(variables, batch, members))
            for metric, pair in sums.items():
                totals[metric] = totals[metric] + pair
            panels = panels or self.examples.task.panels(
                {k: v[0] for k, v in maps.items()}, {k: v[0, 0] for k, v in batch.items()}
            )
        scores = {k: float(sums.sum() / n.sum()) for k, (sums, n) in totals.items() if n.any()}
        if len(self.examples.sizes) > 1:
            for i, name in enumerate(self.examples.sizes):
                scores |= {
                    f"{name}/{k}": float(s[i] / n[i]) for k, (s, n) in totals.items() if n[i]
                }
        return scores, panels

    def _batches(self) -> Iterator[tuple[Arrays, np.ndarray]]:
        for shape, scans in self.by_shape.items():
            most = max(self.pixels_a_device // math.prod(shape), 1)
            size = min(most, math.ceil(len(scans) / jax.device_count())) * jax.device_count()
            for start in range(0, len(scans), size):
                places = [start + position for position in devices.local_positions(size)]
                yield devices.stack(
                    [self._example(*scans[i % len(scans)], shape, i < len(scans)) for i in places]
                )

    def _example(
        self, name: str, index: int, shape: Shape, real: bool
    ) -> tuple[Arrays, np.ndarray]:
        arrays = self.examples.get(name, index)
        top, left = np.maximum(np.subtract(arrays["valid"].shape, shape), 0) // 2
        members = np.array([real and name == other for other in self.examples.sizes])
        return window(arrays, (top, left), shape), members


def merit(select: str, scores: Mapping[str, float]) -> float:
    """How good these validation scores are by a rule such as `min:rmse`. Higher is better."""
    direction, _, names = select.partition(":")
    if direction not in ("min", "max") or not set(names.split("+")) <= set(scores):
        raise InputError(
            f"cannot select by {select!r}; give last, min:METRIC or max:METRIC, "
            f"where the validation split has {', '.join(scores) or 'no metric'}"
        )
    return sum(scores[name] for name in names.split("+")) * (1 if direction == "max" else -1)
