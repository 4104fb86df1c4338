import numpy as np
import pytest
import tifffile
from PIL import Image

from octaflow_jax import InputError, io
from tests.io.samples import angiogram, save

MASK = np.kron(angiogram(shape=(12, 16)) > 170, np.ones((4, 4), bool))


def painted(ink, ground, mask=MASK):
    return np.where(mask[..., None], ink, ground).astype(np.uint8).squeeze()


def palette(path, indices, colours):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(colours)
    image.save(path)


def partly_erased():
    picture = painted([255] * 4, [0, 0, 0, 255])
    picture[:20][~MASK[:20]] = 255, 255, 255, 0
    return picture


MASKS = {
    "bits.png": MASK,
    "bits.tif": MASK,
    "0_1.png": painted(1, 0),
    "0_255.bmp": painted(255, 0),
    "0_1_in_16.png": MASK.astype(np.uint16),
    "0_65535.png": MASK * np.uint16(65535),
    "floats.tif": MASK.astype(np.float32),
    "probabilities.tif": np.abs(MASK - 0.4 * np.linspace(0, 1, 64) ** 4).astype(np.float32),
    "two_classes.png": painted(255, 0) // np.repeat(np.uint8([1, 3]), 32),
    "lossy.jpg": painted(255, 0),
    "blue.png": painted([0, 0, 255], 0),
    "red_on_white.png": painted([255, 0, 0], 255),
    "viridis.png": painted([253, 231, 36, 255], [68, 1, 84, 255]),
    "colour_on_clear.png": painted([255, 0, 255, 255], [255, 255, 255, 0]),
    "faint_colour_on_clear.png": painted([0, 90, 0, 100], 0),
    "black_on_clear.png": painted([0, 0, 0, 255], 0),
    "partly_erased.png": partly_erased(),
}


@pytest.mark.parametrize("name", MASKS)
def test_masks_as_people_save_them(tmp_path, name):
    found = io.read_mask(save(tmp_path / name, MASKS[name]), MASK.shape)
    np.testing.assert_array_equal(found, MASK, strict=True)


def test_palette_white_is_zero_and_colour_key_masks(tmp_path):
    palette(tmp_path / "a.png", MASK, [0, 0, 0, 128, 0, 0])
    tifffile.imwrite(tmp_path / "b.tif", MASK)
    tifffile.imwrite(tmp_path / "c.tif", painted(0, 255), photometric="miniswhite")
    save(tmp_path / "d.png", painted(0, 255), transparency=255)
    for file in tmp_path.iterdir():
        np.testing.assert_array_equal(io.read_mask(file), MASK)


@pytest.mark.parametrize(
    ("pixel", "full"),
    [(0, False), (1, True), (255, True), ([255, 255, 255, 0], False), ([255, 0, 0], True)],
)
def test_empty_and_full_masks(tmp_path, pixel, full):
    assert (io.read_mask(save(tmp_path / "m.png", painted(pixel, pixel))) == full).all()


def test_a_black_mask_whose_marks_were_erased_is_empty(tmp_path):
    assert not io.read_mask(save(tmp_path / "m.png", painted(0, [0, 0, 0, 255]))).any()


@pytest.mark.parametrize("factor", [2, 3, 4, 17])
def test_a_multiple_of_the_size_is_reduced_by_coverage(tmp_path, factor):
    large = np.random.default_rng(factor).random((5 * factor, 7 * factor)) < 0.5
    coverage = large.reshape(5, factor, 7, factor).mean(axis=(1, 3))
    path = save(tmp_path / "m.png", large)
    np.testing.assert_array_equal(io.read_mask(path, (5, 7)), coverage >= 0.5)
    np.testing.assert_array_equal(io.read_mask(path, (5, 7), lines=True), coverage > 0)


@pytest.mark.parametrize("shape", [(46, 64), (48, 66), (96, 128), (24, 64)])
def test_any_other_size_is_refused_with_both_sizes(tmp_path, shape):
    with pytest.raises(
        InputError, match=rf"m\.png: is 48×64 but its image is {shape[0]}×{shape[1]}"
    ):
        io.read_mask(save(tmp_path / "m.png", MASK), shape)


def test_a_scan_is_not_taken_for_a_mask(tmp_path):
    with pytest.raises(InputError, match="shades of a picture"):
        io.read_mask(save(tmp_path / "m.png", angiogram()))


def test_classes_by_value_index_or_colour(tmp_path):
    classes = np.random.default_rng(0).integers(0, 5, (8, 8)).astype(np.uint8)
    colours = np.uint8([[0, 0, 0], [255, 0, 0], [0, 0, 255], [0, 255, 0], [255, 255, 255]])
    palette(tmp_path / "palette.png", classes, colours.ravel().tolist())
    by_value = {"a": "1+3", "v": "2+3"}
    by_colour = {"a": "255, 0, 0+#00ff00", "v": "0,0,255+0,255,0"}
    for path, stated in (
        (save(tmp_path / "grey.png", classes), by_value),
        (save(tmp_path / "rgb.png", colours[classes]), by_colour),
        (tmp_path / "palette.png", by_value),
        (tmp_path / "palette.png", by_colour),
    ):
        found = io.read_classes(path, stated)
        for name, values in {"a": [1, 3], "v": [2, 3], "other": [4]}.items():
            np.testing.assert_array_equal(found[name], np.isin(classes, values))


@pytest.mark.parametrize("top", [300, 4095, 65535])
def test_odt_values_are_never_rescaled(tmp_path, top):
    odt = np.random.default_rng(top).integers(0, top, (40, 50), np.uint16, endpoint=True)
    save(tmp_path / "a.png", odt)
    tifffile.imwrite(tmp_path / "b.tif", odt, compression="lzw", extratags=[(281, "H", 1, top)])
    np.save(tmp_path / "c.npy", odt.astype(float))
    for file in tmp_path.iterdir():
        np.testing.assert_array_equal(io.read_odt(file), odt, strict=True)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (angiogram(), "8 bits"),
        (angiogram().astype(np.uint16), "as if 8-bit"),
        (angiogram() / 4, "speed × 1000"),
        (angiogram() * 1000.0, "0 to 65535"),
        (np.full((8, 8), np.nan), "nan"),
        (painted([255, 0, 0], 0), "colour"),
    ],
)
def test_what_is_not_odt_is_refused(tmp_path, values, cause):
    np.save(tmp_path / "odt.npy", values)
    with pytest.raises(InputError, match=rf"odt\.npy: .*{cause}"):
        io.read_odt(tmp_path / "odt.npy")
