"""The predictor and `octaflow predict`, with the bundled model on generated scans."""

import csv
import dataclasses
import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import octaflow_jax
from octaflow_jax import io
from octaflow_jax.simulation.cortex import simulate_pair

SEED = 555_000_000


@pytest.fixture(scope="module")
def cortex():
    return octaflow_jax.load_model("cortex")


@pytest.fixture(scope="module")
def scan():
    return simulate_pair(SEED, (500, 1000)).octa


def test_the_command_writes_what_python_predicts(cortex, scan, tmp_path, octaflow):
    io.write_png(tmp_path / "a.png", scan)
    status, _ = octaflow("predict", tmp_path, "--out", tmp_path, "--adaptive_weight", "--vessels")
    assert status == 0
    expected = cortex.predict(scan)
    assert np.abs(io.read_odt(tmp_path / "a_speed.png") / 1000 - expected.speed).max() <= 6e-4
    for name in ("speed", "speed_colour", "adaptive_weight", "segments"):
        with Image.open(tmp_path / f"a_{name}.png") as picture:
            assert "not mm/s" in picture.info["Description"]
            assert "simulat" in picture.info["Description"]
    with (tmp_path / "a_segments.csv").open() as table:
        rows = list(csv.DictReader(table))
    diameter, speed = (
        np.array([float(row[k]) for row in rows]) for k in ("diameter_px", "mean_speed")
    )
    assert speed[diameter > 10].mean() > 1.5 * speed[diameter < 5].mean()
    assert "1 of 1" in octaflow("predict", tmp_path, "--out", tmp_path)[1]


def test_a_result_does_not_depend_on_the_rest_of_the_run(cortex, scan):
    images = [scan[:32, :32], scan, scan[:100, :77], scan[:32, :32]]
    for image, result in zip(images, cortex.predict_many(images), strict=True):
        assert result.speed.shape == image.shape
        assert (result.speed == cortex.predict(image).speed).all()


def test_tiles_agree_with_the_whole_and_leave_no_seam(cortex, scan, monkeypatch):
    whole = cortex.predict(scan).speed
    small = dataclasses.replace(cortex.network.geometry, tile=512)
    monkeypatch.setattr(type(cortex.network), "geometry", small)
    error = np.abs(cortex.predict(scan).speed - whole) / whole
    assert 0 < error.mean() < 0.02
    assert error.mean(0).max() < 0.05


def test_bfloat16_is_close(cortex, scan):
    part = scan[:128, :128]
    rounded = octaflow_jax.load_model("cortex", "bfloat16").predict(part).speed
    np.testing.assert_allclose(rounded, cortex.predict(part).speed, rtol=0.05)


def test_a_blank_scan_has_no_flow_and_a_bad_one_stops_no_other(scan, tmp_path, octaflow):
    io.write_png(tmp_path / "in/blank.png", np.full((40, 50), 200, np.uint8))
    io.write_png(tmp_path / "in/good.png", scan[:90, :90])
    (tmp_path / "in/cut.png").write_bytes((tmp_path / "in/good.png").read_bytes()[:900])
    status, output = octaflow("predict", tmp_path / "in", "--out", tmp_path / "out")
    assert status == 1 and "cut.png" in output and "2 of 3" in output and "is blank" in output
    speeds = {p.name: np.asarray(Image.open(p)) for p in (tmp_path / "out").glob("*_speed.png")}
    assert {name: bool(speed.any()) for name, speed in speeds.items()} == {
        "blank_speed.png": False,
        "good_speed.png": True,
    }


def test_a_crop_is_reported_and_put_back(cortex, scan, tmp_path, octaflow):
    io.write_png(tmp_path / "a.png", scan[:200, :200])
    _, output = octaflow("predict", tmp_path / "a.png", "--out", tmp_path, "--crop", "10,20,90,80")
    speed = np.asarray(Image.open(tmp_path / "a_speed.png")) / 1000
    assert "10,20,90,80" in output and speed.shape == (200, 200)
    assert np.count_nonzero(speed) == 90 * 80
    np.testing.assert_allclose(
        speed[20:100, 10:100], cortex.predict(scan[20:100, 10:100]).speed, atol=6e-4
    )


def test_a_retina_model_is_refused_in_one_line(scan, tmp_path, octaflow):
    io.write_png(tmp_path / "a.png", scan[:64, :64])
    status, output = octaflow("predict", tmp_path, "--out", tmp_path / "out", "--model", "retina")
    assert status == 1 and "octaflow analyze" in output and output.count("\n") == 1


def test_several_devices_share_the_work(cortex, scan, tmp_path):
    np.save(tmp_path / "scan.npy", scan[:128, :128])
    script = (
        "import numpy as np, octaflow_jax; model = octaflow_jax.load_model('cortex');"
        "speeds = [r.speed for r in model.predict_many([np.load('scan.npy')] * 6)];"
        "np.save('speeds.npy', speeds); print(len(model._run._placed))"
    )
    settings = {
        "JAX_PLATFORMS": "cpu",
        "JAX_NUM_CPU_DEVICES": "2",
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    used = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | settings
    )
    assert int(used) == 2
    for speed in np.load(tmp_path / "speeds.npy"):
        np.testing.assert_allclose(speed, cortex.predict(scan[:128, :128]).speed, rtol=1e-4)


def test_an_array_is_read_as_its_file_would_be(cortex, scan):
    part = scan[:128, :128]
    expected = cortex.predict(part).speed
    twelve = np.rint(part * (4095 / 255)).astype(np.uint16)
    with pytest.raises(octaflow_jax.InputError, match="bit_depth"):
        cortex.predict(twelve)
    for image, reading in [(part / 255, None), (twelve, octaflow_jax.ReadOptions(bit_depth=12))]:
        np.testing.assert_allclose(cortex.predict(image, reading).speed, expected, rtol=0.01)
    with pytest.warns(match="20,20,128,128"):
        framed = cortex.predict(np.pad(part, 20, constant_values=255)).speed
    assert (framed == np.pad(expected, 20)).all()
