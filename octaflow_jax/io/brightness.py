"""Stored values to grey levels from 0 to 255, whatever the file's type and depth."""

import numpy as np

from octaflow_jax.errors import InputError
from octaflow_jax.io.raster import Raster

OVERSHOOT = 1.02  # Resampling leaves floats slightly outside their range.
COLOUR_LEVELS = 16  # Channels further apart than this make a pixel coloured.
OVERLAY_SHARE = 0.03  # Colour on more of a scan than this is a colour map, not a cursor line.


def grey_levels(raster: Raster, bit_depth: int | None) -> tuple[np.ndarray, np.ndarray | None]:
    """Float32 [H, W] in 0..255, and which pixels were coloured (None for a grey image)."""
    values = raster.values
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise InputError(
            f"has {np.count_nonzero(~np.isfinite(values))} NaN or infinite values; "
            "replace them with 0, and leave those places out with --ignore"
        )
    white = _white(raster, bit_depth)
    coloured = None
    if values.ndim == 3:
        red, green, blue = np.moveaxis(values, -1, 0)
        values = np.minimum(np.minimum(red, green), blue)
        spread = np.maximum(np.maximum(red, green), blue).astype(np.float32)
        spread -= values
        coloured = spread > COLOUR_LEVELS / 255 * white
        del spread
        np.copyto(values, green, where=~coloured)
    pixels = values.astype(np.float32, order="C")
    if white == 1:
        pixels *= 255
    elif white != 255:
        pixels /= np.float32(white / 255)
    if values.dtype != np.uint8:
        np.clip(pixels, 0, 255, out=pixels)
    if raster.white_is_zero:
        np.subtract(255, pixels, out=pixels)
    if raster.alpha is not None:
        pixels[raster.alpha == 0] = 0
    return pixels, coloured


def check_grey(coloured: np.ndarray | None, share: float = OVERLAY_SHARE) -> None:
    if coloured is not None and np.count_nonzero(coloured) > share * coloured.size:
        raise InputError(
            f"is a false-colour picture ({coloured.mean():.0%} of its pixels are coloured), "
            "whose brightness is not the signal; export the scan in grey, one slab a file"
        )


def _white(raster: Raster, bit_depth: int | None) -> float:
    """The stored value that stands for full brightness."""
    values = raster.values
    if values.dtype == bool:
        return 1
    if values.dtype == np.uint8:
        return raster.white if raster.white and values.max() <= raster.white else 255
    low, high = float(values.min()), float(values.max())
    slack = OVERSHOOT if values.dtype.kind == "f" else 1
    if low < (1 - slack) * abs(high):
        raise InputError(f"has negative values (from {low:g}); scale it to 0…1 or 0…255")
    if values.dtype.kind == "f" and high <= slack:
        return 1
    if bit_depth:
        if high > (2**bit_depth - 1) * slack:
            raise InputError(f"has values up to {high:g}, too large for --bit_depth {bit_depth}")
        return 2**bit_depth - 1
    if raster.white and high <= raster.white < 65535:
        return raster.white
    if high <= 255 * slack and (low == high or high >= (64 if values.dtype == np.uint16 else 8)):
        return 255  # Eight bits in a wider type.
    if high > 65535 * slack:
        raise InputError(f"has values up to {high:g}; give --bit_depth, or scale it to 0…1")
    # A few hot pixels or a burnt-in label do not make twelve bits into sixteen.
    fills_range = (
        high >= 2**14 and np.count_nonzero(values >= 2**12) > np.count_nonzero(values) / 500
    )
    if fills_range or low == high or not (values % 257).any():  # The last: 8 bits, widened.
        return 65535
    likely = next(bits for bits in (8, 10, 12, 14, 16) if high <= (2**bits - 1) * slack)
    raise InputError(
        f"has {values.dtype} values up to {high:g} and does not say which is white; state the "
        f"bits in use, such as --bit_depth {likely}, or scale it to 0…1"
    )
