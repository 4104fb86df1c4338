"""Small scans, and the files that devices and programs make of them."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage


def angiogram(seed=0, shape=(48, 64)):
    """Bright strands on a dark ground, with speckle."""
    rng = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(rng.normal(size=shape), 3)
    strands = np.exp(-np.square(field / (0.35 * field.std())))
    scan = (30 + 170 * strands) * rng.gamma(12, 1 / 12, shape)
    scan[0, 0], scan[-1, -1] = 0, 255
    return scan.clip(0, 255).astype(np.uint8)


def save(path, array, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(array).save(path, **options)
    return path


def as_jpeg(array, quality=90):
    encoded = io.BytesIO()
    Image.fromarray(array).save(encoded, "JPEG", quality=quality)
    return np.asarray(Image.open(encoded))


def export(scan, top=0, left=70, right=80, bottom=70, ground=0, bands=True, caption=True):
    """The scan as a device shows it: between fundus bands, over a caption and a coloured logo."""
    height, width = scan.shape
    page = np.full((top + height + bottom, left + width + right), ground, np.uint8)
    if bands:
        noise = np.random.default_rng(0).normal(size=(height, page.shape[1]))
        page[top : top + height] = 165 + 150 * ndimage.gaussian_filter(noise, 5) + noise
    page[top : top + height, left : left + width] = scan
    picture = Image.fromarray(page).convert("RGB")
    if caption:
        draw, font = ImageDraw.Draw(picture), ImageFont.load_default(14)
        ink = "white" if ground < 128 else "black"
        draw.text((6, top + height + 8), "01.02.2020, OD, en face [ILM to IPL]", ink, font)
        draw.text((picture.width - 60, picture.height - 18), "MAKER", ink, font)
        corner = picture.width - 76, picture.height - 15
        draw.rectangle((*corner, corner[0] + 11, corner[1] + 11), "red")
        if bands and left > 50:
            draw.text((4, top + 4), "OCTA", "white", font)
    return np.asarray(picture)


def write_dicom(path, pixels, kind="1.2.840.10008.5.1.4.1.1.77.1.5.7", code="128265", **fields):
    """An en face image; `fields` add elements, or with None remove them."""
    import pydicom

    dataset = pydicom.Dataset()
    dataset.SOPClassUID, dataset.PatientName = kind, "Doe^Jane"
    photometric = fields.pop("PhotometricInterpretation", "MONOCHROME2")
    dataset.set_pixel_data(pixels, photometric, fields.pop("BitsStored", 8 * pixels.itemsize))
    if code:
        dataset.OphthalmicImageTypeCodeSequence = [pydicom.Dataset()]
        dataset.OphthalmicImageTypeCodeSequence[0].CodeValue = code
    for name, value in fields.items():
        if value is None:
            delattr(dataset, name)
        else:
            setattr(dataset, name, value)
    dataset.save_as(path, enforce_file_format=True)
    return path
