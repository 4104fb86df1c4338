"""A decoded image, before its values are given a meaning."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from octaflow_jax.errors import InputError

MAX_PIXELS = 150_000_000


@dataclasses.dataclass(frozen=True)
class Raster:
    """The stored values of one upright image, with what its file says about them."""

    values: np.ndarray  # [H, W] or [H, W, 3]
    alpha: np.ndarray | None = None  # [H, W]; None if wholly opaque
    indices: np.ndarray | None = None  # [H, W], of a palette image, whose colours are `values`
    white: float | None = None  # the value of full brightness, where the file states it
    white_is_zero: bool = False
    spacing_mm: tuple[float, float] | None = None  # between rows, between columns
    eye: str | None = None
    axial_length_mm: float | None = None

    @classmethod
    def from_array(cls, array: np.ndarray) -> "Raster":
        """Takes [H, W] grey, or [H, W, C] grey + alpha, RGB or RGBA."""
        if array.dtype.kind not in "buif":
            raise InputError(f"holds {array.dtype} values; expected real numbers")
        array = array.reshape(image_shape(array.shape))
        array = array.astype(array.dtype.newbyteorder("="), copy=False)
        if array.ndim == 2:
            return cls(array)
        alpha = None
        if array.shape[2] in (2, 4):
            array, alpha = array[..., :-1], array[..., -1]
            if alpha.min() == alpha.max() > 0:
                alpha = None
            elif array.shape[2] == 1 and alpha.min() != 0:
                raise stack_error("2 channels")
        first = array[..., 0]
        if all(np.array_equal(first, array[..., c]) for c in range(1, array.shape[2])):
            array = np.ascontiguousarray(first)
        return cls(array, alpha)


def image_shape(shape: Sequence[int]) -> tuple[int, ...]:
    """The shape without its axes of length 1. Refuses all but one image within the size limit."""
    kept = tuple(shape) if len(shape) <= 2 else tuple(n for n in shape if n != 1)
    if len(kept) < 2 or 0 in kept:
        raise InputError(f"has shape {tuple(shape)}, which is not an image")
    if len(kept) > 3 or (len(kept) == 3 and kept[2] > 4):
        raise stack_error(f"shape {'×'.join(map(str, kept))}")
    if math.prod(kept[:2]) > MAX_PIXELS:
        raise size_error(f"{size_text(kept)} pixels")
    return kept


def size_text(shape: Sequence[int]) -> str:
    """Height × width, as every message gives sizes."""
    return f"{shape[0]}×{shape[1]}"


def size_error(size: str) -> InputError:
    limit = MAX_PIXELS // 10**6
    return InputError(f"is too large ({size}; the limit is {limit} megapixels); split it in parts")


def stack_error(found: str) -> InputError:
    return InputError(
        f"is a stack or volume ({found}), not one en face image; "
        "save a projection, or each slice as a file of its own"
    )
