"""Exports are cut to their scan, plain scans and mosaics never, and doubt is an error."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from octaflow_jax import InputError, io
from tests.io.samples import angiogram, as_jpeg, export, save

SCAN = angiogram(1, (200, 220))
LAYOUTS = {
    "side bands": {},
    "on black": {"bands": False, "top": 25},
    "on grey": {"bands": False, "top": 25, "ground": 70},
    "on white": {"bands": False, "top": 25, "ground": 255},
    "caption only": {"bands": False, "left": 0, "right": 0},
    "bands only": {"caption": False, "bottom": 0},
    "one band": {"caption": False, "bottom": 0, "right": 0},
    "figure frame": {"bands": False, "caption": False, "ground": 255, "top": 6, "bottom": 6},
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("seed", range(3))
def test_the_scan_is_cut_out_exactly(layout, seed):
    rng = np.random.default_rng(seed)
    scan = angiogram(seed, rng.integers(150, 330, 2))
    margins = {"top": 0, "left": int(rng.integers(30, 120))} | LAYOUTS[layout]
    found = io.as_scan(export(scan, **margins))
    assert found.region == io.Region(margins["top"], margins["left"], *scan.shape)
    np.testing.assert_array_equal(found.pixels, scan)


@pytest.mark.parametrize("zoom", [1, 1.5, 3])
@pytest.mark.parametrize("layout", ["side bands", "on black"])
def test_an_enlarged_jpeg_export(layout, zoom):
    picture = Image.fromarray(export(SCAN, **LAYOUTS[layout]))
    picture = picture.resize((int(picture.width * zoom), int(picture.height * zoom)))
    region = io.as_scan(as_jpeg(np.asarray(picture), 80)).region
    found = np.array([region.top, region.left, region.height, region.width]) / zoom
    np.testing.assert_allclose(found, [LAYOUTS[layout].get("top", 0), 70, *SCAN.shape], atol=2)


def mosaic():
    canvas = np.zeros((480, 640), np.uint8)
    for top, left in ((15, 10), (150, 190), (270, 410)):
        canvas[top : top + 200, left : left + 220] = SCAN
    return canvas


def with_rows(rows, level):
    scan = SCAN.copy()
    scan[rows] = level
    return scan


WHOLE = {
    "plain": SCAN,
    "black margins": np.pad(SCAN, ((30, 50), (60, 10))),
    "black margins in JPEG": as_jpeg(np.pad(SCAN, 37), 70),
    "rotated": ndimage.rotate(SCAN, 20, order=1),
    "mosaic": mosaic(),
    "tiles apart": np.tile(np.pad(SCAN, 10), (2, 2)),
    "motion stripe at the edge": with_rows(slice(0, 5), 255),
    "blink near the edge": with_rows(slice(170, 190), 0),
    "weak signal at the edge": with_rows(slice(0, 60), SCAN[:60] // 6),
    "drawing": np.pad(np.eye(200, dtype=np.uint8) * 255, 20),
}


@pytest.mark.parametrize("name", WHOLE)
def test_other_images_are_used_whole(name):
    np.testing.assert_array_equal(io.as_scan(WHOLE[name]).pixels, WHOLE[name])


@pytest.mark.parametrize(
    "picture",
    [np.hstack([export(SCAN)] * 2), export(ndimage.rotate(SCAN, 20, order=1), bands=False)],
    ids=["two panels", "no straight edge"],
)
def test_a_doubtful_export_points_to_crop(picture):
    with pytest.raises(InputError, match=r"page: .*--crop X,Y,WIDTH,HEIGHT"):
        io.as_scan(picture, name="page")
    assert not io.as_scan(picture, io.ReadOptions(crop="none")).cropped


def test_crop_and_ignore_are_in_the_whole_images_pixels(tmp_path):
    ignored = np.zeros(SCAN.shape, bool)
    ignored[:30] = True
    options = io.ReadOptions(crop="10,20,100,50", ignore=str(save(tmp_path / "m.png", ignored)))
    scan = io.as_scan(SCAN, options)
    np.testing.assert_array_equal(scan.pixels, SCAN[20:70, 10:110])
    expected = np.zeros_like(SCAN)
    expected[30:70, 10:110] = SCAN[30:70, 10:110]
    np.testing.assert_array_equal(scan.restore(scan.pixels), expected)
    assert str(scan.region) == options.crop


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"crop": "10,20,30"}, "X,Y,WIDTH,HEIGHT"),
        ({"crop": "100,0,200,50"}, "outside the image"),
        ({"crop": "0,0,0,0"}, "too small"),
        ({"ignore": "absent.png"}, "absent.png"),
        ({"bit_depth": 0}, "--bit_depth"),
    ],
)
def test_bad_options(options, cause):
    with pytest.raises(InputError, match=cause):
        io.as_scan(SCAN, io.ReadOptions(**options))
