"""What the training loop and the evaluation ask of every task.

An example is a dict of arrays [H, W] for one scan; a batch stacks them to [B, H, W].

    training:    prepare → cut (host) → augment (device) → network → loss_sums → loss
    validation:  prepare → pad (host) → infer → scores (device)
    `evaluate`:  predict → report, panels (host)
"""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

import jax
import numpy as np

Example = Mapping[str, Any]
Arrays = dict[str, Any]
"""NumPy arrays on the host, JAX arrays on the device."""


class Panel(NamedTuple):
    """One part of a comparison picture: `values` [H, W] on a Matplotlib colour map, or RGB."""

    title: str
    values: np.ndarray
    colours: str = "gray"
    limits: tuple[float, float] = (0, 255)


@dataclasses.dataclass(frozen=True)
class Task:
    """A loss, its metrics and its augmentation. Fields are plain JSON values or tuples of them.

    Attributes:
        crop: The rows and columns that are cut from a scan for a training step.
    """

    name: ClassVar[str]
    """The task's key in `TASKS`."""

    crop: tuple[int, int] = (256, 256)

    @property
    def retained(self) -> tuple[str, ...]:
        """The starting model's maps that an example gets, as `own_<name>`, in place of a label."""
        return ()

    def prepare(self, example: Example) -> Arrays:
        """The arrays that the other methods need of one whole scan. The loop caches them.

        They include `image` and `valid`, and have the same keys and types for every data set, so
        a missing label is given as zeros with a flag. Arrays of under two axes are never cut.
        """
        raise NotImplementedError

    def cut(self, arrays: Arrays, rng: np.random.Generator) -> Arrays:
        """A window of the size `crop`, at a random place."""
        room = np.maximum(np.subtract(arrays["valid"].shape, self.crop), 0)
        top, left = rng.integers(room + 1)
        return window(arrays, (top, left), self.crop)

    def augment(self, key: jax.Array, arrays: Arrays) -> Arrays:
        """Varies one example. The result may have another size, and further arrays."""
        return arrays

    def loss_sums(self, outputs: Arrays, batch: Arrays) -> Arrays:
        """Float32 sums over this device's examples, which the loop adds up over all devices."""
        raise NotImplementedError

    def loss(self, sums: Arrays) -> Arrays:
        """The named terms whose total is minimised, from the sums over the global batch.

        Their gradients are finite for a batch with no valid pixel and for a perfect fit.
        """
        raise NotImplementedError

    def infer(self, network: Callable[[jax.Array], Arrays], images: jax.Array) -> Arrays:
        """The maps [B, H, W] that are scored."""
        return network(images)

    def scores(self, maps: Arrays, arrays: Arrays) -> Arrays:
        """The metrics of one image over its `valid` pixels; NaN for one that it does not have."""
        raise NotImplementedError

    def predict(self, model: Callable[[np.ndarray], Arrays], example: Example) -> Arrays:
        """The maps that `evaluate` scores, from a model that takes one image of any size."""
        return model(example["image"])

    def report(self, maps: Arrays, example: Example) -> dict[str, float]:
        """The metrics that `evaluate` gives for one scan. They may include slow, host-only ones."""
        return {k: float(v) for k, v in self.scores(maps, self.prepare(example)).items()}

    def panels(self, maps: Arrays, arrays: Arrays) -> list[Panel]:
        """Scan, label, prediction and error, from `maps` and prepared arrays of the same size."""
        raise NotImplementedError


def window(arrays: Arrays, corner: tuple[int, int], shape: tuple[int, int]) -> Arrays:
    """Cuts `shape` from every map. Past the scan, the image is mirrored and the rest is zero."""
    (top, left), (rows, columns) = corner, shape

    def cut(name: str, array: np.ndarray) -> np.ndarray:
        part = array[top : top + rows, left : left + columns]
        if part.shape[:2] == (rows, columns):
            return part
        missing = [(0, rows - part.shape[0]), (0, columns - part.shape[1])]
        missing += [(0, 0)] * (part.ndim - 2)
        return np.pad(part, missing, "symmetric") if name == "image" else np.pad(part, missing)

    return {k: cut(k, v) if np.ndim(v) >= 2 else v for k, v in arrays.items()}
