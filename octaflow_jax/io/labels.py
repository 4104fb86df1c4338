"""ODT images and masks. Their values are taken as stored, never scaled to a range."""

import re
from collections.abc import Mapping

import numpy as np

from octaflow_jax.errors import InputError
from octaflow_jax.io.decoding import decode
from octaflow_jax.io.paths import PathLike, naming
from octaflow_jax.io.raster import Raster, size_text

Shape = tuple[int, ...]

MAX_CLASS = 16  # Values up to this are class numbers, not shades.
DARK = 32  # grey level


def read_odt(path: PathLike) -> np.ndarray:
    """An ODT image as uint16 [H, W], speed × 1000."""
    with naming(path):
        values = decode(path).values
        if values.ndim == 3:
            raise InputError("is a colour picture; ODT must be the 16-bit values, speed × 1000")
        if values.dtype.itemsize == 1:
            raise InputError("has 8 bits; ODT must be the 16-bit values, speed × 1000")
        low, high = values.min(), values.max()
        if not 0 <= low <= high <= 65535:
            raise InputError(f"has values from {low:g} to {high:g}; ODT runs from 0 to 65535")
        if 0 < high <= 255:
            raise InputError(
                f"has values up to only {high:g}, as if 8-bit or rescaled; ODT is speed × 1000"
            )
        return np.ascontiguousarray(values.round() if values.dtype.kind == "f" else values, "u2")


def read_mask(
    path: PathLike, shape: Shape | None = None, *, sparse: bool = True, lines: bool = False
) -> np.ndarray:
    """A mask as bool [H, W], from 0/1, 0/255, colour, palette or transparency.

    Args:
        path: The mask's file.
        shape: The size of its image. A mask at a whole multiple of it is reduced to the pixels
            that are at least half covered, and any other size is refused.
        sparse: Whether the mask marks the smaller part of an image, as vessels do. That settles
            white-is-zero files, which some programs show inverted.
        lines: Whether the mask holds centrelines, which are reduced without breaking them.
    """
    with naming(path):
        raster = decode(path)
        mask = _foreground(raster)
        if raster.white_is_zero and not (sparse and mask.mean() < 0.5):
            mask = ~mask
        return _fit(mask, shape, lines)


def read_classes(
    path: PathLike, classes: Mapping[str, str], shape: Shape | None = None
) -> dict[str, np.ndarray]:
    """One mask for each class of a label image, and "other" for marks that belong to none.

    A class is a stored value or palette index ("1"), a colour ("255,0,0" or "#ff0000"), or several
    of these joined by "+", as where crossings count for both arteries and veins.
    """
    with naming(path):
        raster = decode(path)
        masks = {
            name: np.logical_or.reduce([_has_value(raster, part) for part in value.split("+")])
            for name, value in classes.items()
        }
        masks["other"] = _foreground(raster) & ~np.logical_or.reduce(list(masks.values()))
        return {name: _fit(mask, shape) for name, mask in masks.items()}


def _has_value(raster: Raster, text: str) -> np.ndarray:
    text, values = text.strip(), raster.values
    if re.fullmatch(r"#[0-9a-fA-F]{6}", text):
        wanted = list(bytes.fromhex(text[1:]))
    elif re.fullmatch(r"\d+(\s*,\s*\d+\s*,\s*\d+)?", text):
        wanted = [int(part) for part in text.split(",")]
    else:
        raise InputError(f"{text!r} is not a label value such as 1, 255,0,0 or #ff0000")
    if len(wanted) == 1 and raster.indices is not None:
        values = raster.indices
    found = (np.atleast_3d(values) == np.array(wanted)).all(axis=-1)
    return found if raster.alpha is None else found & (raster.alpha > 0)


def _foreground(raster: Raster) -> np.ndarray:
    values = raster.values
    if values.dtype == bool:
        return values
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise InputError("has NaN or infinite values; a mask holds 0 and 1, or 0 and 255")
    if values.dtype.kind == "f" and values.max() <= 1:
        values = values * 255
    shade = values if values.ndim == 2 else _colour_shade(values)
    if raster.alpha is not None:
        painted = raster.alpha > raster.alpha.max() / 2
        dark = painted & (shade < DARK)
        # Opaque black is ink on a clear sheet, but ground where a black mask was partly erased.
        if not dark.any() or (np.array_equal(dark, painted) and dark.mean() < 0.5):
            return painted
        shade = np.where(painted, shade, 0)
    return _marked(shade)


def _colour_shade(colours: np.ndarray) -> np.ndarray:
    """How strongly each pixel is marked, for colour on a dark or a white ground."""
    red, green, blue = np.moveaxis(colours, -1, 0)
    brightest = np.maximum(np.maximum(red, green), blue)
    darkest = np.minimum(np.minimum(red, green), blue)
    on_white = (darkest > 255 - DARK).mean() > 0.5 and (brightest < DARK).mean() < 0.001
    return darkest.max() - darkest if on_white else brightest


def _marked(shade: np.ndarray) -> np.ndarray:
    low, high = float(shade.min()), float(shade.max())
    if high <= MAX_CLASS:
        return shade > 0
    if low == high:
        return np.full(shade.shape, high >= 128)
    margin = (high - low) / 8
    above, between = shade > low + margin, shade < high - margin
    between &= above
    if len(np.unique(shade[between])) <= 2:  # Classes of different shades.
        return above
    if between.mean() > 0.4:
        raise InputError("has the many shades of a picture; a mask holds 0 and 1, or 0 and 255")
    return shade >= (low + high) / 2  # Soft edges, from a brush or JPEG.


def _fit(mask: np.ndarray, shape: Shape | None, lines: bool = False) -> np.ndarray:
    if shape is None or mask.shape == tuple(shape):
        return np.ascontiguousarray(mask)
    factor = mask.shape[0] // shape[0]
    if mask.shape != (factor * shape[0], factor * shape[1]):
        raise InputError(
            f"is {size_text(mask.shape)} but its image is {size_text(shape)} (height × width); "
            "a mask must have the image's size or a whole multiple of it"
        )
    rows = mask.reshape(shape[0], factor, -1).sum(axis=1, dtype=np.uint16)
    covered = sum(rows[:, offset::factor] for offset in range(factor))
    return np.asarray(covered) >= (1 if lines else factor**2 / 2)
