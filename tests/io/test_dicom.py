import numpy as np
import pydicom
import pytest
from pydicom import uid

from octaflow_jax import InputError, io
from tests.io.samples import angiogram, write_dicom

SCAN = angiogram()
TWELVE_BITS = np.rint(SCAN / 255 * 4095).astype(np.uint16)


def test_spacing_eye_and_axial_length_are_read_and_the_patient_is_not(tmp_path):
    fields = {"PixelSpacing": [0.01, 0.02], "ImageLaterality": "L", "OphthalmicAxialLength": 24.5}
    scan = io.read_scan(write_dicom(tmp_path / "IM0001", SCAN, **fields))
    np.testing.assert_array_equal(scan.pixels, SCAN)
    assert (scan.spacing_mm, scan.eye, scan.axial_length_mm) == ((0.01, 0.02), "OS", 24.5)
    assert "Doe" not in repr(scan)


def test_empty_or_zero_fields_are_unknown(tmp_path):
    fields = {"PixelSpacing": [0, 0], "ImageLaterality": "", "OphthalmicAxialLength": 0.0}
    scan = io.read_scan(write_dicom(tmp_path / "a.dcm", SCAN, **fields))
    assert (scan.spacing_mm, scan.eye, scan.axial_length_mm) == (None, None, None)


@pytest.mark.parametrize(
    ("pixels", "fields"),
    [
        (255 - SCAN, {"PhotometricInterpretation": "MONOCHROME1"}),
        (TWELVE_BITS, {"BitsStored": 12}),
        (4095 - TWELVE_BITS, {"BitsStored": 12, "PhotometricInterpretation": "MONOCHROME1"}),
        (TWELVE_BITS, {"WindowCenter": 2048, "WindowWidth": 4096}),
        (SCAN * np.uint16(257), {"WindowCenter": 2048, "WindowWidth": 4096}),
        (np.dstack([SCAN] * 3), {"PhotometricInterpretation": "RGB"}),
        (SCAN, {"kind": uid.SecondaryCaptureImageStorage, "code": None}),
    ],
)
def test_stored_forms_are_read_as_a_viewer_shows_them(tmp_path, pixels, fields):
    scan = io.read_scan(write_dicom(tmp_path / "a.dcm", pixels, **fields))
    np.testing.assert_allclose(scan.pixels, SCAN, atol=0.05)


def test_compressed_pixels(tmp_path):
    dataset = pydicom.dcmread(write_dicom(tmp_path / "a.dcm", SCAN))
    dataset.compress(uid.RLELossless)
    dataset.save_as(tmp_path / "a.dcm")
    np.testing.assert_array_equal(io.read_scan(tmp_path / "a.dcm").pixels, SCAN)


@pytest.mark.parametrize(
    ("pixels", "fields", "cause"),
    [
        (SCAN, {"code": "128266"}, "structural map"),
        (SCAN, {"kind": uid.OphthalmicPhotography8BitImageStorage}, "Photography.*not an en face"),
        (SCAN, {"kind": uid.CTImageStorage}, "CT Image"),
        (SCAN, {"PixelData": None}, "no readable pixels"),
        (SCAN, {"PixelData": b"\0" * 100}, "no readable pixels"),
        (SCAN, {"Rows": None}, "no readable pixels"),
        (SCAN, {"Rows": 60000, "Columns": 60000}, "too large"),
        (np.stack([SCAN] * 2), {}, "stack or volume"),
        (TWELVE_BITS, {}, "--bit_depth 12"),
    ],
)
def test_what_is_no_readable_angiogram_is_refused(tmp_path, pixels, fields, cause):
    with pytest.raises(InputError, match=rf"a\.dcm: .*{cause}"):
        io.read_scan(write_dicom(tmp_path / "a.dcm", pixels, **fields))
