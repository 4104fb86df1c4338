"""DICOM en face images: their pixels, spacing, eye and axial length. No patient field is read."""

import dataclasses
from typing import IO

import numpy as np
import pydicom
from pydicom import uid

from octaflow_jax.errors import InputError
from octaflow_jax.io.raster import Raster, image_shape, stack_error

# Devices without the en face class export angiograms as screen captures, and some as photographs.
SECONDARY_CAPTURE = uid.SecondaryCaptureImageStorage
EN_FACE = uid.OphthalmicOpticalCoherenceTomographyEnFaceImageStorage
PHOTOGRAPHS = (
    uid.OphthalmicPhotography8BitImageStorage,
    uid.OphthalmicPhotography16BitImageStorage,
)
ANGIOGRAM_WORDS = ("octa", "oct-a", "angio", "flow")
STRUCTURAL_WORDS = ("structur", "reflectance", "thickness")
# Context group 4271 of the standard: each slab's flow map is followed by its structural map.
STRUCTURAL_CODES = frozenset(str(code) for code in range(128258, 128279, 2))


def decode_dicom(file: IO[bytes]) -> Raster:
    header = pydicom.dcmread(file, stop_before_pixels=True)
    _check_kind(header)
    if not header.get("Rows") or not header.get("Columns"):
        raise InputError("is a DICOM file with no readable pixels; export the en face image")
    if (frames := int(header.get("NumberOfFrames") or 1)) > 1:
        raise stack_error(f"{frames} frames")
    image_shape((header.Rows, header.Columns))
    file.seek(0)
    try:
        dataset = pydicom.dcmread(file)
        array = dataset.pixel_array
    except Exception as error:  # Missing, cut short, encrypted or in a private compression.
        reason = str(error).splitlines()[0]
        raise InputError(
            f"is a DICOM file with no readable pixels ({reason}); export it uncompressed"
        ) from error
    photometric = dataset.get("PhotometricInterpretation")
    white = _white(dataset, array)
    if photometric == "PALETTE COLOR":
        array, white = pydicom.pixels.apply_color_lut(array, dataset), None
    inverse = photometric == "MONOCHROME1" or dataset.get("PresentationLUTShape") == "INVERSE"
    side = dataset.get("ImageLaterality") or dataset.get("Laterality")
    return dataclasses.replace(
        Raster.from_array(array),
        white=white,
        white_is_zero=inverse,
        spacing_mm=_spacing(dataset),
        eye={"R": "OD", "L": "OS"}.get(side),
        axial_length_mm=float(dataset.get("OphthalmicAxialLength") or 0) or None,
    )


def _check_kind(header: pydicom.Dataset) -> None:
    kind = header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID")
    if kind and kind != EN_FACE and not f"{kind}.".startswith(f"{SECONDARY_CAPTURE}."):
        said = f"{header.get('SeriesDescription')} {header.get('ImageType')}".lower()
        if kind not in PHOTOGRAPHS or not any(word in said for word in ANGIOGRAM_WORDS):
            raise InputError(f"is DICOM of the kind '{kind.name}', not an en face angiogram")
    for code in header.get("OphthalmicImageTypeCodeSequence") or ():
        meaning = code.get("CodeMeaning") or f"code {code.get('CodeValue')}"
        structural = any(word in meaning.lower() for word in STRUCTURAL_WORDS)
        if structural or code.get("CodeValue") in STRUCTURAL_CODES:
            raise InputError(f"is a structural map ('{meaning}'), not an angiogram")


def _white(dataset: pydicom.Dataset, array: np.ndarray) -> float | None:
    """Full brightness by the bits stored, or by the display window if that clips nothing."""
    bits = dataset.get("BitsStored")
    if bits and bits < dataset.BitsAllocated:
        return 2**bits - 1
    if bits == 16 and dataset.get("WindowCenter") and dataset.get("WindowWidth"):
        top = np.ravel(dataset.WindowCenter)[0] + np.ravel(dataset.WindowWidth)[0] / 2
        return float(top - 1) if array.max() < top else None
    return None


def _spacing(dataset: pydicom.Dataset) -> tuple[float, float] | None:
    shared = dataset.get("SharedFunctionalGroupsSequence") or [pydicom.Dataset()]
    for holder in (dataset, *(shared[0].get("PixelMeasuresSequence") or ())):
        spacing = np.ravel(holder.get("PixelSpacing") or ())
        if len(spacing) == 2 and spacing.min() > 0:
            return float(spacing[0]), float(spacing[1])
    return None
