"""Reads masks, and writes them but never over an edit.

A written mask carries a hash of its own pixels. An editor drops it or makes it untrue, so a file
is known to be unedited without any record beside it.
"""

import dataclasses
import hashlib
import pathlib

import numpy as np
from PIL import Image

from octaflow_jax import io
from octaflow_jax.biomarkers.columns import MASKS

FOLDER = "masks"
GIVEN, EDITED = "given", "edited"


@dataclasses.dataclass(frozen=True)
class Mask:
    """The mask of a scan's region, the model that made it, and the size that the model saw."""

    pixels: np.ndarray
    source: str
    resampled_to: tuple[int, int] | None = None


def output_paths(out: pathlib.Path, name: str) -> dict[str, pathlib.Path]:
    return {mask: out / FOLDER / f"{name}_{mask}.png" for mask in MASKS}


def read(path: pathlib.Path, scan: io.Scan, otherwise: str) -> Mask:
    """A mask of the scan's file. Its source is the model that it names, if it is unedited."""
    return Mask(io.read_mask(path, scan.shape)[scan.region.slices], _source(path) or otherwise)


def write(path: pathlib.Path, scan: io.Scan, mask: Mask) -> None:
    if not is_edited(path):
        pixels = scan.restore(mask.pixels)
        io.write_png(path, pixels, {"Model": mask.source, "Pixels": _digest(pixels)})


def is_edited(path: pathlib.Path) -> bool:
    return path.exists() and not _source(path)


def _source(path: pathlib.Path) -> str | None:
    try:
        with path.open("rb") as file, Image.open(file, formats=["PNG"]) as image:
            if "Pixels" in image.info and image.info["Pixels"] == _digest(np.asarray(image) > 127):
                return image.info.get("Model")
    except (OSError, SyntaxError, Image.DecompressionBombError):
        pass  # Not written here. `io.read_mask` says what is wrong with it, if anything.
    return None


def _digest(pixels: np.ndarray) -> str:
    return hashlib.sha256(repr(pixels.shape).encode() + np.packbits(pixels).tobytes()).hexdigest()
