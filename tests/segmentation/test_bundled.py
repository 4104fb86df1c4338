"""The bundled `retina` model, on generated scans that it has not seen."""

import numpy as np
import pytest
from PIL import Image

import octaflow_jax
from octaflow_jax.simulation.retina import simulate_retina
from octaflow_jax.tasks.masks import to_masks
from octaflow_jax.tasks.overlap import overlap_scores

UNSEEN = 5_000_000


@pytest.fixture(scope="module")
def segment():
    model = octaflow_jax.load_model("retina")
    return lambda image: to_masks(model.predict(image).maps)


@pytest.fixture(scope="module")
def scans():
    return [simulate_retina(UNSEEN + i, 304, 3, "superficial", fovea=True) for i in range(5)]


def dice(mask, label):
    return overlap_scores(mask, label, np.ones_like(label))["dice"]


def test_it_finds_all_three_masks(segment, scans):
    found = [segment(scan.octa) for scan in scans]
    for name, least in {"large_vessels": 0.8, "vessels": 0.75, "faz": 0.92}.items():
        scores = [dice(m[name], getattr(s, name)) for m, s in zip(found, scans, strict=True)]
        assert np.mean(scores) > least, name


def test_export_size_and_contrast_change_little(segment, scans):
    image = scans[0].octa
    plain = segment(image)
    doubled = segment(np.asarray(Image.fromarray(image).resize((608, 608))))
    washed_out = segment((30 + 170 * (image / 255) ** 0.7).astype(np.uint8))
    for name, mask in plain.items():
        assert doubled[name].mean() == pytest.approx(mask.mean(), rel=0.08), name
        assert dice(washed_out[name], mask) > 0.88, name


def test_it_invents_nothing(segment):
    for i in range(4):
        assert not segment(simulate_retina(UNSEEN + i, field_mm=3, fovea=False).octa)["faz"].any()
    noise = np.random.default_rng(0).normal(40, 6, (304, 304)).astype(np.uint8)
    assert max(mask.mean() for mask in segment(noise).values()) < 0.001
