"""Masks from one or several models."""

import pathlib
from collections.abc import Collection, Sequence

import numpy as np

from octaflow_jax import io
from octaflow_jax.analysis import resizing
from octaflow_jax.analysis.mask_files import Mask
from octaflow_jax.errors import InputError

BUNDLED = "retina"
BUNDLED_MASKS = ("vessels", "large_vessels", "faz")


class Segmenter:
    """Each model makes the masks that no later one makes. Without models, JAX is not loaded.

    Attributes:
        sources: By mask, the name and fingerprint of its model.
        notes: By those, what the model learned from.
        devices: How many scans can be segmented at once.
    """

    def __init__(self, models: Sequence[io.PathLike], with_bundled: bool) -> None:
        self.sources: dict[str, str] = {}
        self.notes: dict[str, str] = {}
        self.devices = 0
        if not models and not with_bundled:
            return
        import jax

        from octaflow_jax.inference.model import load_model
        from octaflow_jax.tasks.masks import MASKS

        loaded = [load_model(model) for model in models]
        for model in loaded:
            if "speed" in model.maps:
                raise InputError(f"{model.name}: predicts flow speed; use `octaflow predict`")
        if with_bundled and set(BUNDLED_MASKS).difference(*(model.maps for model in loaded)):
            loaded.insert(0, load_model(BUNDLED))
        self.devices = jax.local_device_count()
        self._makers = {name: model for model in loaded for name in model.maps if name in MASKS}
        for name, model in self._makers.items():
            self.sources[name] = f"{pathlib.Path(model.name).absolute().name} {model.fingerprint}"
            self.notes[self.sources[name]] = model.saved.note

    def segment(
        self, scan: io.Scan, field_mm: tuple[float, float] | None, known: Collection[str]
    ) -> dict[str, Mask]:
        """The masks, other than those `known`, of a region of the given height and width."""
        wanted = [name for name in self.sources if name not in known]
        if not wanted:
            return {}
        from octaflow_jax.tasks.masks import to_masks

        masks = {}
        for model in dict.fromkeys(self._makers[name] for name in wanted):
            field = field_mm if model.name == BUNDLED else None
            size = resizing.network_size(scan.pixels.shape, model.network.geometry.scale, field)
            seen = resizing.reduced(scan, size)
            result = model.predict_scan(seen, size)
            if not all(np.isfinite(values.max()) for values in result.maps.values()):
                raise InputError(f"{scan.path}: the model {model.name} gave NaN for this scan")
            threshold = model.saved.info.get("task", {}).get("threshold", 0.5)
            for name, pixels in to_masks(result.maps, seen.valid, threshold).items():
                if name in wanted and self._makers[name] is model:
                    resampled = None if size == scan.pixels.shape else size
                    masks[name] = Mask(
                        resizing.enlarged(pixels, scan), self.sources[name], resampled
                    )
        return masks
