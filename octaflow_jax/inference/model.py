"""The one predictor: an image of any size in, named maps of that size out."""

import dataclasses
import functools
import os
import warnings
from collections.abc import Iterable, Iterator

import jax
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from octaflow_jax import heap, io, models
from octaflow_jax.errors import InputError
from octaflow_jax.inference import compilation, tiling
from octaflow_jax.inference.folder import SavedModel, read_model
from octaflow_jax.inference.runner import Runner
from octaflow_jax.parallel import ordered_map

PRECISIONS = ("float32", "bfloat16")


@dataclasses.dataclass(frozen=True)
class Prediction:
    """Float32 maps of the image's size, each also an attribute, such as `.speed` or `.vessels`.

    Attributes:
        maps: The maps by name. Speed is on the ODT scale (ODT value / 1000), not in mm/s.
        resampled_to: The size at which the network saw the image, if not its own.
    """

    maps: dict[str, np.ndarray]
    resampled_to: tuple[int, int] | None = None

    def __getattr__(self, name: str) -> np.ndarray:
        maps = vars(self).get("maps", {})
        if name not in maps:
            raise AttributeError(f"this model predicts {', '.join(maps)}, not {name}")
        return maps[name]


class Model:
    """A network with its weights, ready to predict. It may be shared between threads."""

    def __init__(self, saved: SavedModel, precision: str = "float32", name: str = "") -> None:
        if precision not in PRECISIONS:
            raise InputError(f"precision is {' or '.join(PRECISIONS)}, not {precision!r}")
        compilation.enable_cache()
        heap.keep_working_memory()
        self.saved, self.precision, self.name = saved, precision, name or saved.network
        self.network = models.build(saved.network, **saved.options, dtype=precision)
        self.maps = self.network.maps
        self._run = Runner(self.network, saved.variables)

    @functools.cached_property
    def fingerprint(self) -> str:
        """Eight characters that change with the weights."""
        return f"{self.saved.checksum():08x}"

    def predict(self, image: ArrayLike, reading: io.ReadOptions | None = None) -> Prediction:
        """Predicts a 2-D array, which is read as a file that held it would be.

        So of a device export only the scan is predicted, with a warning, and the rest is 0.
        """
        scan = io.as_scan(image, reading)
        if scan.cropped and not (reading and reading.crop):
            warnings.warn(f"only {scan.region} (x, y, width, height) is the scan", stacklevel=2)
        result = self.predict_scan(scan)
        return Prediction({k: scan.restore(v) for k, v in result.maps.items()}, result.resampled_to)

    def predict_many(
        self, images: Iterable[ArrayLike], reading: io.ReadOptions | None = None
    ) -> Iterator[Prediction]:
        """`predict` for each image in order, over all local devices, holding few at a time."""
        predict = functools.partial(self.predict, reading=reading)
        return ordered_map(predict, images, jax.local_device_count() + 1)

    def predict_scan(self, scan: io.Scan, size: tuple[int, int] | None = None) -> Prediction:
        """Predicts a scan's region. Its ignored pixels are hidden from the network."""
        return self.predict_pixels(scan.filled, size)

    def predict_pixels(self, pixels: np.ndarray, size: tuple[int, int] | None = None) -> Prediction:
        """Predicts float32 pixels that are known to be on the scale 0…255, such as a `Scan`'s.

        `size` is the one at which the network is to see them, where the caller knows better than
        the network's `Geometry.scale`.
        """
        shape = pixels.shape[:2]
        if pixels.min() == pixels.max():  # A blank image shows neither vessels nor flow.
            return Prediction({name: np.zeros(shape, np.float32) for name in self.maps})
        low, high = self.network.geometry.scale or (0, min(shape))
        zoom = np.clip(min(shape), low, high) / min(shape)
        size = size or (round(zoom * shape[0]), round(zoom * shape[1]))
        if size == shape:
            return Prediction(self._tiled(pixels))
        maps = self._tiled(_resample(pixels, size, Image.Resampling.BICUBIC))
        restored = {k: _resample(v, shape, Image.Resampling.BILINEAR) for k, v in maps.items()}
        return Prediction(restored, size)

    def _tiled(self, pixels: np.ndarray) -> dict[str, np.ndarray]:
        tiles = tiling.plan(pixels.shape, self.network.geometry)
        height, width = pixels.shape[:2]
        if len(tiles) == 1:
            return {
                k: v[:height, :width].copy() for k, v in self._run(tiles[0].cut(pixels)).items()
            }
        maps = {name: np.zeros((height, width), np.float32) for name in self.maps}
        workers = jax.local_device_count() + 1
        results = ordered_map(lambda tile: self._run(tile.cut(pixels)), tiles, workers)
        for tile, result in zip(tiles, results, strict=True):
            for name, whole in maps.items():
                tile.add(result[name], whole)
        return maps


def load_model(model: str | os.PathLike[str] = "cortex", precision: str = "float32") -> Model:
    """Loads a bundled model (`cortex`, `retina`), a model folder or a training workdir."""
    return Model(read_model(model), precision, os.fspath(model))


def _resample(array: np.ndarray, shape: tuple[int, ...], method: Image.Resampling) -> np.ndarray:
    return np.array(Image.fromarray(array).resize((shape[1], shape[0]), method))
