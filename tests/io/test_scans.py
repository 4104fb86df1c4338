"""The same scan gives the same pixels however it was saved; a doubtful file is refused by name."""

import struct
import tracemalloc
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from octaflow_jax import InputError, io
from tests.io.samples import angiogram, as_jpeg, save

SCAN = angiogram()
TWELVE_BITS = np.rint(SCAN / 255 * 4095).astype(np.uint16)


def rgb(grey):
    return np.dstack([grey] * 3)


def shuffled_palette(path, scan):
    order = np.random.default_rng(0).permutation(256).astype(np.uint8)
    image = Image.fromarray(np.argsort(order).astype(np.uint8)[scan])
    image.putpalette(np.repeat(order, 3).tolist())
    image.save(path)


def with_thumbnail(path, scan):
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(scan, metadata=None)
        tiff.write(scan[::4, ::4], subfiletype=1, metadata=None)


def chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


LOSSLESS = {
    "grey.png": save,
    "grey.bmp": save,
    "grey.tif": save,
    "lzw.tif": lambda path, x: save(path, x, compression="tiff_lzw"),
    "rgb.png": lambda path, x: save(path, rgb(x)),
    "rgb.bmp": lambda path, x: save(path, rgb(x)),
    "rgba.png": lambda path, x: Image.fromarray(x).convert("RGBA").save(path),
    "rgba.tif": lambda path, x: Image.fromarray(x).convert("RGBA").save(path),
    "grey_alpha.png": lambda path, x: Image.fromarray(x).convert("LA").save(path),
    "palette.png": shuffled_palette,
    "palette.bmp": shuffled_palette,
    "palette.tif": shuffled_palette,
    "planar.tif": lambda path, x: tifffile.imwrite(
        path, np.stack([x] * 3), photometric="rgb", planarconfig="separate"
    ),
    "thumbnail.tif": with_thumbnail,
    "white_is_zero.tif": lambda path, x: tifffile.imwrite(path, 255 - x, photometric="miniswhite"),
    "bytes.npy": np.save,
    "integers.npy": lambda path, x: np.save(path, x.astype(int)),
    "floats.npy": lambda path, x: np.save(path, np.asfortranarray(x, float)),
    "unit.npy": lambda path, x: np.save(path, x / 255),
    "batch_of_one.npy": lambda path, x: np.save(path, x[None, :, :, None]),
    "8_in_16.png": lambda path, x: save(path, x.astype(np.uint16)),
    "16.png": lambda path, x: save(path, x * np.uint16(257)),
    "16_rgb.png": lambda path, x: path.write_bytes(imagecodecs.png_encode(rgb(x * np.uint16(257)))),
    "16_big_endian.tif": lambda path, x: tifffile.imwrite(path, x * np.uint16(257), byteorder=">"),
    "Übersicht 眼 (é).PNG": lambda path, x: save(path, x, format="PNG"),
    "png_named.jpg": lambda path, x: save(path, x, format="PNG"),
}


@pytest.mark.parametrize("name", LOSSLESS)
def test_lossless_forms_give_identical_pixels(tmp_path, name):
    for seed in range(3):
        scan = angiogram(seed, np.random.default_rng(seed).integers(32, 90, 2))
        LOSSLESS[name](tmp_path / name, scan)
        found = io.read_scan(tmp_path / name)
        np.testing.assert_array_equal(found.pixels, scan.astype(np.float32), strict=True)
        assert found.valid is None and not found.cropped
        assert io.content_hash(found.pixels) == io.content_hash(scan)


def png_with_sbit(path):
    content = imagecodecs.png_encode(TWELVE_BITS)
    path.write_bytes(content[:33] + chunk(b"sBIT", b"\x0c") + content[33:])


ROUNDED = {
    "half.npy": lambda path: np.save(path, (SCAN / 255).astype(np.float16)),
    "unit.tif": lambda path: tifffile.imwrite(path, SCAN / np.float32(255)),
    "shifted.png": lambda path: save(path, SCAN.astype(np.uint16) << 8),
    "16_white_is_zero.tif": lambda path: tifffile.imwrite(
        path, ~(SCAN * np.uint16(257)), photometric="miniswhite"
    ),
    "12_by_tag.tif": lambda path: tifffile.imwrite(
        path, TWELVE_BITS, extratags=[(281, "H", 1, 4095)]
    ),
    "12_packed.tif": lambda path: tifffile.imwrite(path, TWELVE_BITS, bitspersample=12),
    "12.ome.tif": lambda path: tifffile.imwrite(
        path, TWELVE_BITS, metadata={"axes": "YX", "SignificantBits": 12}
    ),
    "12_by_sbit.png": png_with_sbit,
}


@pytest.mark.parametrize("name", ROUNDED)
def test_other_depths_agree_within_rounding(tmp_path, name):
    ROUNDED[name](tmp_path / name)
    np.testing.assert_allclose(io.read_scan(tmp_path / name).pixels, SCAN, atol=1)


def test_twelve_bits_without_metadata_need_the_flag(tmp_path):
    path, twelve = save(tmp_path / "a.png", TWELVE_BITS), io.ReadOptions(bit_depth=12)
    with pytest.raises(InputError, match=r"a\.png.*--bit_depth 12"):
        io.read_scan(path)
    np.testing.assert_allclose(io.read_scan(path, twelve).pixels, SCAN, atol=0.05)
    np.testing.assert_array_equal(io.read_scan(save(tmp_path / "8.png", SCAN), twelve).pixels, SCAN)
    with pytest.raises(InputError, match="too large for --bit_depth 10"):
        io.read_scan(path, io.ReadOptions(bit_depth=10))


def test_a_hot_pixel_does_not_make_a_scan_nearly_black():
    hot = TWELVE_BITS.copy()
    hot[5, 5] = 65535
    with pytest.raises(InputError, match="--bit_depth"):
        io.as_scan(hot)


def test_jpeg_named_tif_is_read_by_content(tmp_path):
    path = save(tmp_path / "scan.TIF", SCAN, format="JPEG", quality=90)
    np.testing.assert_array_equal(io.read_scan(path).pixels, as_jpeg(SCAN))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_rotated_files_are_read_as_a_viewer_shows_them(tmp_path, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    for name in ("a.jpg", "a.png"):
        shown = ImageOps.exif_transpose(Image.open(save(tmp_path / name, SCAN, exif=exif)))
        np.testing.assert_array_equal(io.read_scan(tmp_path / name).pixels, shown)
    tifffile.imwrite(tmp_path / "a.tif", SCAN, extratags=[(274, "H", 1, orientation)])
    np.testing.assert_array_equal(io.read_scan(tmp_path / "a.tif").pixels, shown)


def animation(path):
    Image.fromarray(SCAN).save(path, save_all=True, append_images=[Image.fromarray(SCAN[::-1])])


REFUSED = {
    "hot.png": (lambda path: save(path, np.dstack([SCAN, SCAN // 2, SCAN // 9])), "false-colour"),
    "green.png": (lambda path: save(path, np.dstack([0 * SCAN, SCAN, 0 * SCAN])), "in grey"),
    "stack.tif": (lambda path: tifffile.imwrite(path, np.stack([SCAN] * 5)), "stack or volume"),
    "pages.tif": (animation, "stack or volume"),
    "frames.png": (animation, "stack or volume"),
    "volume.npy": (lambda path: np.save(path, np.stack([SCAN] * 3)), "save a projection"),
    "line.npy": (lambda path: np.save(path, SCAN[0]), "not an image"),
    "nan.npy": (lambda path: np.save(path, np.where(SCAN > 200, np.nan, 0.5)), "NaN.*--ignore"),
    "negative.npy": (lambda path: np.save(path, SCAN - 99.0), "negative"),
    "z_scores.npy": (lambda path: np.save(path, SCAN / 80), "scale it"),
    "complex.npy": (lambda path: np.save(path, SCAN * 1j), "real numbers"),
    "objects.npy": (lambda path: np.save(path, SCAN.astype(object)), "Object arrays"),
    "small.png": (lambda path: save(path, SCAN[:20]), "20×64.*32×32"),
    "empty.png": (lambda path: path.touch(), "empty file"),
    "text.png": (lambda path: path.write_text("notes"), "not a readable"),
    "missing.png": (lambda path: None, "No such file"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusals_name_the_file_and_the_cause(tmp_path, name):
    write, cause = REFUSED[name]
    write(tmp_path / name)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        io.read_scan(tmp_path / name)


@pytest.mark.parametrize(
    "name", ["grey.png", "grey.bmp", "grey.tif", "lzw.tif", "bytes.npy", "a.jpg"]
)
def test_a_truncated_file_is_refused_or_loses_no_pixel(tmp_path, name, caplog):
    path = tmp_path / name
    LOSSLESS.get(name, save)(path, SCAN)
    content, whole = path.read_bytes(), io.read_scan(path).pixels
    for length in np.random.default_rng(0).integers(1, len(content), 25):
        path.write_bytes(content[:length])
        try:
            np.testing.assert_array_equal(io.read_scan(path).pixels, whole)
        except InputError as error:
            assert name in str(error) and "\n" not in str(error)
    assert not caplog.records


def huge_png(path, side):
    header = struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", b"x"))


def huge_tiff(path, side):
    tifffile.imwrite(path, SCAN, metadata=None)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            tiff.pages[0].tags[tag].overwrite(side)


def huge_npy(path, side):
    with path.open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (side, side)}
        np.lib.format.write_array_header_1_0(file, header)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("write", [huge_png, huge_tiff, huge_npy])
@pytest.mark.parametrize("side", [12_500, 60_000])
def test_too_large_an_image_is_refused_from_its_header(tmp_path, write, side):
    write(tmp_path / "huge", side)
    tracemalloc.start()
    with pytest.raises(InputError, match=r"huge: is too large.*150 megapixels"):
        io.read_scan(tmp_path / "huge")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6


@pytest.mark.parametrize("level", [np.uint8(0), np.uint8(255), np.uint16(900), np.float32(0.5)])
def test_a_constant_image_is_blank(level):
    scan = io.as_scan(np.full((200, 200), level))
    assert scan.blank and not scan.cropped and np.isfinite(scan.pixels).all()
    assert not io.as_scan(SCAN).blank


def test_transparent_and_overdrawn_pixels_are_not_measured():
    picture = np.dstack([rgb(SCAN), np.full_like(SCAN, 255)])
    picture[:4, :, 3] = 0
    picture[20, :, :3] = 0, 255, 255
    scan = io.as_scan(picture)
    assert np.flatnonzero(~scan.valid.all(axis=1)).tolist() == [0, 1, 2, 3, 20]
    np.testing.assert_array_equal(scan.pixels, SCAN * scan.valid)


def test_black_that_was_made_transparent_is_still_measured(tmp_path):
    dark = SCAN * (SCAN > 30)
    scan = io.read_scan(save(tmp_path / "a.png", dark, transparency=0))
    np.testing.assert_array_equal(scan.pixels, dark)
    assert scan.valid is None


def test_a_dim_scan_widened_to_sixteen_bits_needs_no_flag():
    np.testing.assert_array_equal(io.as_scan(SCAN // 5 * np.uint16(257)).pixels, SCAN // 5)


def test_reading_leaves_the_callers_array_alone():
    array = SCAN / np.float32(255)
    io.as_scan(array)
    np.testing.assert_array_equal(array, SCAN / np.float32(255))


def test_the_hash_tells_scans_and_shapes_apart():
    changed = SCAN.copy()
    changed[3, 3] ^= 1
    assert len({io.content_hash(x) for x in (SCAN, changed, SCAN.reshape(64, 48))}) == 3
