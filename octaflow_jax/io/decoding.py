"""Image files to rasters. The format is told from the content, and the size from the header."""

import dataclasses
import logging
import re
import warnings
from typing import IO, Any

import numpy as np
from PIL import ExifTags, Image

from octaflow_jax.errors import InputError
from octaflow_jax.io.paths import PathLike, as_path
from octaflow_jax.io.raster import Raster, image_shape, size_error, stack_error

HEAD_BYTES = 4096
PILLOW_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "WEBP", "JPEG2000")

# Pillow warns from 89 megapixels, which real mosaics exceed; `image_shape` holds the limit.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
# tifffile logs its way through a damaged file, which then gets one message from `decode`.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)


def is_dicom(head: bytes) -> bool:
    return head[128:132] == b"DICM"


def decode(path: PathLike) -> Raster:
    """Reads one image. Every failure is an `InputError`, which leaves the name to the caller."""
    try:
        with as_path(path).open("rb") as file:
            head = file.read(HEAD_BYTES)
            file.seek(0)
            return _decode(file, head)
    except (InputError, ImportError, MemoryError):
        raise
    except Image.UnidentifiedImageError as error:
        raise InputError("is not a readable PNG, TIFF, JPEG, BMP, DICOM or .npy image") from error
    except Image.DecompressionBombError as error:
        raise size_error("by its header") from error
    except Exception as error:  # Decoders raise many types for damaged data.
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"cannot be read ({error.strerror})") from error
        raise InputError(f"is truncated or damaged ({error}); copy or export it again") from error


def _decode(file: IO[bytes], head: bytes) -> Raster:
    if not head:
        raise InputError("is an empty file; copy or export it again")
    if is_dicom(head):  # First, since its preamble may be a TIFF header.
        from octaflow_jax.io.dicom import decode_dicom

        return decode_dicom(file)
    if head.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        return _decode_tiff(file)
    if head.startswith(np.lib.format.MAGIC_PREFIX):
        return _decode_npy(file)
    return _decode_picture(file, head)


def _decode_npy(file: IO[bytes]) -> Raster:
    npy = np.lib.format
    first_version = npy.read_magic(file) == (1, 0)
    shape, *_ = (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(file)
    image_shape(shape)
    file.seek(0)
    return Raster.from_array(npy.read_array(file, allow_pickle=False))


def _decode_picture(file: IO[bytes], head: bytes) -> Raster:
    image: Image.Image = Image.open(file, formats=PILLOW_FORMATS)
    image_shape((image.height, image.width))
    frames = getattr(image, "n_frames", 1)
    if frames > 1 and image.format != "MPO":  # A JPEG's further frames are previews.
        raise stack_error(f"{frames} frames")
    deep_png = image.format == "PNG" and head[24] == 16
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    indices = None
    if deep_png and image.mode in ("RGB", "RGBA", "LA"):  # Pillow would keep 8 of the 16 bits.
        import imagecodecs

        file.seek(0)
        array = imagecodecs.png_decode(file.read())
    elif image.mode == "P":
        indices, array = _upright(np.asarray(image), orientation), np.asarray(image.convert("RGBA"))
    elif image.mode in ("CMYK", "YCbCr", "PA") or ("transparency" in image.info and not deep_png):
        array = np.asarray(image.convert("RGBA"))
    else:
        array = np.asarray(image)
        if array.dtype == bool:  # Pillow stores true as 255.
            array = array.view(np.uint8) != 0
    bits = re.search(rb"\0\0\0[\1-\4]sBIT(.)", head, re.DOTALL) if deep_png else None
    raster = Raster.from_array(_upright(array, orientation))
    return dataclasses.replace(raster, indices=indices, white=2 ** bits[1][0] - 1 if bits else None)


def _decode_tiff(file: IO[bytes]) -> Raster:
    import tifffile

    with tifffile.TiffFile(file, name="image") as tiff:
        if not tiff.pages:
            raise ValueError("no image in the TIFF file")
        page: Any = tiff.pages.first
        full_size = [series for series in tiff.series if not series.keyframe.is_reduced]
        images = sum(series.size // series.keyframe.size for series in full_size)
        if images > 1:
            raise stack_error(f"{images} pages")
        page = full_size[0].keyframe if full_size else page
        planar = page.axes == "SYX"
        image_shape((*page.shape[1:], page.shape[0]) if planar else page.shape)
        ends = np.add(page.dataoffsets, page.databytecounts)
        if ends.max() > tiff.filehandle.size:
            raise ValueError("the file ends before its pixels do")
        array = np.moveaxis(page.asarray(), 0, -1) if planar else page.asarray()
        orientation = page.tags.valueof("Orientation", 1)
        array, indices = _upright(array, orientation), None
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE:
            colours = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
            indices = array.astype(np.uint8) if array.dtype == bool else array
            array = colours.astype(np.uint8)[indices]
        elif page.photometric == tifffile.PHOTOMETRIC.SEPARATED:
            raise InputError("is a CMYK picture for print; export the scan in grey")
        return dataclasses.replace(
            Raster.from_array(array),
            indices=indices,
            white=_tiff_white(page) if indices is None else None,
            white_is_zero=page.tags.valueof("PhotometricInterpretation") == 0,
        )


def _tiff_white(page: Any) -> float | None:
    """The value of full brightness, if the tags put it below the range of the data type."""
    if page.dtype.kind not in "ui":
        return None
    if ome_bits := re.search(r'SignificantBits="(\d+)"', page.description):
        return 2 ** int(ome_bits[1]) - 1
    if page.bitspersample % 8:
        return 2**page.bitspersample - 1
    stated = page.tags.valueof("MaxSampleValue") or page.tags.valueof("SMaxSampleValue")
    if stated and page.bitspersample > 8:  # Some programs store the image's own maximum here.
        return 2 ** int(np.max(stated)).bit_length() - 1
    return None


def _upright(array: np.ndarray, orientation: int) -> np.ndarray:
    """Undoes an EXIF or TIFF orientation, 1 to 8."""
    if orientation in (5, 6, 7, 8):
        array = array.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        array = array[:, ::-1]
    if orientation in (3, 4, 7, 8):
        array = array[::-1]
    return array
