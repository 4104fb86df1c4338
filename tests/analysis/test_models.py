"""Segmenting, with real networks whose weights are set to threshold the scan."""

import functools

import jax
import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from octaflow_jax import InputError, models
from octaflow_jax.analysis import resizing, segmenter
from octaflow_jax.inference.folder import SavedModel, save_model
from octaflow_jax.models.resizing import patches
from tests.analysis.studies import add_scan, eye, pixels
from tests.io.samples import save


def thresholder(folder, **levels):
    """Marks the pixels above each level, or below the magnitude of a negative one."""
    options = {
        "heads": list(levels),
        "widths": [32],
        "depths": [0],
        "branches": 1,
        "scale": [96, 100],
    }
    network = models.build("compact", **options)
    shapes = jax.eval_shape(network.init, jax.random.key(0), np.zeros((1, 32, 32), np.float32))
    params = jax.tree.map(lambda shape: np.zeros(shape.shape, shape.dtype), shapes["params"])
    order = np.ravel(patches(np.arange(4).reshape(1, 2, 2, 1), 2))
    params["down0"]["kernel"][1, 1, :, :4], params["down0"]["bias"][:4] = 64 * np.eye(4)[order], 96
    signs = np.sign(list(levels.values()))
    params["head"]["kernel"][1, 1, :4] = np.kron(signs, np.eye(4))
    params["head"]["bias"][:] = -np.repeat(list(levels.values()), 4)
    save_model(folder, SavedModel("compact", options, {"params": params}, "retina"))
    return folder


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    return {
        "usual": thresholder(root / "usual", vessels=100, large_vessels=210, faz=-15),
        "strict": thresholder(root / "strict", vessels=210),
        "classes": thresholder(root / "classes", arteries=210, veins=-15),
        "flow": thresholder(root / "flow", speed=1, vessels=100),
    }


@pytest.fixture
def segment(run, folders, monkeypatch):
    monkeypatch.setattr(segmenter, "BUNDLED", folders["usual"])
    return functools.partial(run, masks=None, field_mm=3)


def test_masks_are_written_and_measure_the_same_again(tmp_path, segment):
    add_scan(tmp_path, "a.png")
    _, rows = segment()
    for name, truth in eye()[1].items():
        assert np.array_equal(pixels(tmp_path / f"out/masks/a_{name}.png"), 255 * truth)
    assert rows["a"]["model"].startswith("usual ") and rows["a"]["version"]
    assert segment(masks=tmp_path / "out/masks", out=tmp_path / "again")[1] == rows


def test_each_model_replaces_the_bundled_one_for_its_own_masks(tmp_path, segment, folders):
    add_scan(tmp_path, "a.png")
    usual = segment()[1]["a"]
    row = segment(models=[folders["strict"], folders["classes"]])[1]["a"]
    assert row["vessel_area_density"] == row["artery_vessel_area_density"]
    assert row["vessel_area_density"] == usual["large_vessel_density"]
    assert row["faz_area_mm2"] == usual["faz_area_mm2"]
    assert [part.split()[0] for part in row["model"].split("; ")] == ["strict", "usual", "classes"]


def test_a_model_makes_only_the_masks_that_are_not_given(tmp_path, segment, folders):
    add_scan(tmp_path, "a.png", masks=[])
    faz = eye(4)[1]["faz"]
    save(tmp_path / "masks/a_faz.png", faz)
    row = segment(masks=tmp_path / "masks", models=folders["usual"])[1]["a"]
    assert float(row["faz_area_mm2"]) == pytest.approx(9 * faz.mean())
    assert float(row["vessel_area_density"]) == pytest.approx(eye()[1]["vessels"].mean())


def test_an_export_at_twice_the_size_measures_the_same(tmp_path, segment):
    save(tmp_path / "scans/a.png", eye()[0])
    save(tmp_path / "scans/b.png", eye()[0].repeat(2, axis=0).repeat(2, axis=1))
    plain, doubled = segment()[1].values()
    assert (doubled["segmented_at"], pixels(tmp_path / "out/masks/b_faz.png").shape) == (
        "96×96",
        (192, 192),
    )
    for name in ("vessel_length_density", "bifurcations", "tortuosity", "faz_area_mm2"):
        assert float(doubled[name]) == pytest.approx(float(plain[name]), rel=0.02)


def test_a_flow_model_is_refused(tmp_path, segment, folders):
    add_scan(tmp_path, "a.png")
    with pytest.raises(InputError, match="use `octaflow predict`"):
        segment(models=[folders["flow"]])


@pytest.mark.parametrize("level", [0, 255])
def test_nothing_is_found_in_a_blank_scan(tmp_path, segment, level):
    save(tmp_path / "scans/a.png", np.full((96, 96), level, np.uint8))
    row = segment(report=True)[1]["a"]
    assert (row["vessel_area_density"], row["faz_area_mm2"]) == ("0.0", "")
    assert row["flags"] == "not_angiogram no_faz"


@pytest.mark.parametrize("keeps_metadata", [False, True])
def test_an_edited_mask_is_kept_and_measured(tmp_path, segment, folders, keeps_metadata):
    add_scan(tmp_path, "a.png")
    segment()
    path, faz, metadata = (
        tmp_path / "out/masks/a_faz.png",
        eye(4)[1]["faz"],
        PngImagePlugin.PngInfo(),
    )
    with Image.open(path) as image:
        for item in image.info.items() if keeps_metadata else ():
            metadata.add_text(*item)
    save(path, 255 * faz.astype(np.uint8), pnginfo=metadata)
    edited = path.read_bytes()
    for options in ({}, {"models": folders["strict"]}, {"masks": path.parent}, {"field_mm": "3x3"}):
        row = segment(**options)[1]["a"]
        assert float(row["faz_area_mm2"]) == pytest.approx(9 * faz.mean())
        assert path.read_bytes() == edited
    assert "edited: faz" in row["model"]
    segment(masks=tmp_path / "masks")
    assert path.read_bytes() == edited

    add_scan(tmp_path, "a.png", seed=1)
    for _ in range(2):
        assert "has changed since its faz mask was edited" in segment()[1]["a"]["status"]
    assert path.read_bytes() == edited
    path.unlink()
    assert segment()[1]["a"]["status"] == "ok"


@pytest.mark.parametrize(
    ("shape", "field_mm", "size"),
    [
        ((304, 304), (3, 3), (304, 304)),
        ((608, 608), (3, 3), (304, 304)),
        ((512, 1024), None, (320, 640)),
        ((1024, 1024), (6, 6), (320, 320)),
        ((1024, 1024), (12, 12), (571, 571)),
        ((245, 1024), (3, 3), (320, 320)),
        ((100, 300), (1, 3), (111, 333)),
    ],
)
def test_the_bundled_model_sees_square_pixels_of_a_size_that_it_knows(shape, field_mm, size):
    assert resizing.network_size(shape, (304, 320), field_mm) == size
