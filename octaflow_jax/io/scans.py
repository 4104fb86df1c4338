"""Angiograms, from files or arrays, as grey levels with what is known about them."""

import dataclasses
import hashlib
import pathlib

import numpy as np
from numpy.typing import ArrayLike

from octaflow_jax.errors import InputError
from octaflow_jax.io.brightness import check_grey, grey_levels
from octaflow_jax.io.decoding import decode
from octaflow_jax.io.labels import read_mask
from octaflow_jax.io.paths import PathLike, as_path, naming
from octaflow_jax.io.raster import Raster, size_text
from octaflow_jax.io.region import Region, find_region

MIN_SIDE = 32


@dataclasses.dataclass(frozen=True)
class ReadOptions:
    """What a file cannot say for itself.

    Attributes:
        bit_depth: Bits in use in files wider than 8 bits. By default the file's metadata or the
            range of its values tells, and a doubtful file is refused.
        crop: "X,Y,WIDTH,HEIGHT" in pixels, or "none" for the whole image. By default the scan is
            cut out of a device export, and other images are used whole.
        ignore: A mask file of the image's size, marked where the scan is not to be measured.
    """

    bit_depth: int | None = None
    crop: str | None = None
    ignore: str | None = None

    def __post_init__(self) -> None:
        if self.bit_depth is not None and not 1 <= self.bit_depth <= 32:
            raise InputError(f"--bit_depth is {self.bit_depth}; expected 1 to 32")
        if self.crop and self.crop.lower() != "none":
            Region.parse(self.crop)
        if self.ignore and not as_path(self.ignore).is_file():
            raise InputError(f"{self.ignore}: no such file (given as --ignore)")


@dataclasses.dataclass(frozen=True, eq=False)
class Scan:
    """One en face angiogram."""

    path: pathlib.Path
    pixels: np.ndarray  # float32 [H, W] in 0..255, of `region`
    region: Region
    shape: tuple[int, int]  # of the whole image
    valid: np.ndarray | None = None  # bool [H, W], the pixels to measure; None for all
    spacing_mm: tuple[float, float] | None = None  # between rows, between columns
    eye: str | None = None  # "OD" or "OS"
    axial_length_mm: float | None = None

    @property
    def cropped(self) -> bool:
        return self.pixels.shape != self.shape

    @property
    def blank(self) -> bool:
        """Whether the scan is one shade throughout, and so shows nothing."""
        pixels = self.pixels if self.valid is None else self.pixels[self.valid]
        return bool(pixels.min() == pixels.max())

    @property
    def filled(self) -> np.ndarray:
        """The pixels, with the ignored ones as dark as the darkest of the others."""
        if self.valid is None:
            return self.pixels
        return np.where(self.valid, self.pixels, self.pixels[self.valid].min())

    def restore(self, result: np.ndarray) -> np.ndarray:
        """Puts a result [H, W, ...] into the whole image, with 0 wherever nothing was measured."""
        if not self.cropped and self.valid is None:
            return result
        whole = np.zeros(self.shape + result.shape[2:], result.dtype)
        whole[self.region.slices] = result
        if self.valid is not None:
            whole[self.region.slices][~self.valid] = 0
        return whole


def read_scan(path: PathLike, options: ReadOptions | None = None) -> Scan:
    """Reads a scan in any accepted format, or raises `InputError` with the file and the cause."""
    with naming(path):
        return _to_scan(decode(path), options or ReadOptions(), as_path(path))


def as_scan(array: ArrayLike, options: ReadOptions | None = None, name: str = "image") -> Scan:
    """What `read_scan` would give for a file that holds this array."""
    with naming(name):
        raster = Raster.from_array(np.asarray(array))
        return _to_scan(raster, options or ReadOptions(), pathlib.Path(name))


def content_hash(pixels: np.ndarray) -> str:
    """Identifies a scan by its grey levels, whatever its file's name, format or depth."""
    levels = pixels if pixels.dtype == np.uint8 else np.rint(pixels).astype(np.uint8)
    digest = hashlib.sha256(size_text(levels.shape).encode())
    digest.update(np.ascontiguousarray(levels).data)
    return digest.hexdigest()[:20]


def _to_scan(raster: Raster, options: ReadOptions, path: pathlib.Path) -> Scan:
    pixels, coloured = grey_levels(raster, options.bit_depth)
    shape = (pixels.shape[0], pixels.shape[1])
    transparent = _unscanned(raster)
    if not options.crop:
        check_grey(coloured, share=0.5)  # A frame may be coloured, so the close check comes later.
    region = _choose_region(pixels, options.crop)
    if min(region.height, region.width) < MIN_SIDE:
        size = size_text((region.height, region.width))
        raise InputError(f"is too small ({size} pixels; the least is {MIN_SIDE}×{MIN_SIDE})")

    ignored = read_mask(options.ignore, shape, sparse=False) if options.ignore else None
    if coloured is not None:
        check_grey((coloured if ignored is None else coloured & ~ignored)[region.slices])
    left_out = [
        mask[region.slices] for mask in (transparent, coloured, ignored) if mask is not None
    ]
    valid = ~np.logical_or.reduce(left_out) if any(mask.any() for mask in left_out) else None
    if valid is not None and not valid.any():
        raise InputError("has no pixel to measure: all are transparent or ignored")
    return Scan(
        path,
        np.ascontiguousarray(pixels[region.slices]),
        region,
        shape,
        valid,
        raster.spacing_mm,
        raster.eye,
        raster.axial_length_mm,
    )


def _unscanned(raster: Raster) -> np.ndarray | None:
    """Transparent areas. Scattered transparency is only the scan's own black, made clear."""
    if raster.alpha is None:
        return None
    clear = raster.alpha == 0
    return None if np.count_nonzero(np.diff(clear)) > np.count_nonzero(clear) / 4 else clear


def _choose_region(pixels: np.ndarray, crop: str | None) -> Region:
    if not crop:
        return find_region(pixels)
    if crop.lower() == "none":
        return Region(0, 0, *pixels.shape)
    region = Region.parse(crop)
    if pixels[region.slices].shape != (region.height, region.width):
        height, width = pixels.shape
        raise InputError(f"--crop {region} reaches outside the image ({width} wide, {height} high)")
    return region
