"""The flow task's loss, scores, augmentation and floors against direct calculations."""

import itertools

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from octaflow_jax.tasks import augmentation
from octaflow_jax.tasks.flow import Flow
from octaflow_jax.tasks.flow_floors import fit_floors
from octaflow_jax.tasks.flow_ordinal import ordinal_entropy
from octaflow_jax.tasks.flow_scores import flip_blend, flow_scores

RNG = np.random.default_rng(0)
LABEL, PREDICTION = RNG.uniform(0, 30, (2, 2, 16, 32)).astype(np.float32)
BATCH = {
    "speed": LABEL,
    "valid": RNG.random(LABEL.shape) < 0.7,
    "vessels": LABEL > 20,
    "has_vessels": np.array([True, False]),
}
OUTPUTS = {
    "speed": PREDICTION,
    "vessels_logits": PREDICTION - 15,
    "features": RNG.normal(size=(2, 16, 32, 3)).astype(np.float32),
}
EVERY_TERM = Flow(linear_weight=2, relative_weight=3, vessel_weight=4, ordinal_weight=1)


@jax.jit
def terms_and_gradients(outputs, batch):
    def total(outputs):
        terms = EVERY_TERM.loss(EVERY_TERM.loss_sums(outputs, batch))
        return sum(terms.values()), terms

    return jax.grad(total, has_aux=True)(outputs)[::-1]


def test_loss_terms_are_means_over_the_usable_pixels_of_the_whole_batch():
    used = BATCH["valid"] & (LABEL > 1)
    p, y = PREDICTION[used].astype(float), LABEL[used]
    d = np.log(p / y)
    logits = np.where(BATCH["vessels"], 1, -1) * (PREDICTION - 15.0)
    expected = {
        "log": 10 * np.sqrt(np.mean(d**2) - 0.85 * np.mean(d) ** 2),
        "linear": 2 * np.sqrt(np.mean((p - y) ** 2)),
        "relative": 3 * np.mean(abs(p - y) / y),
        "vessels": 4 * np.log1p(np.exp(-logits[0][BATCH["valid"][0]])).mean(),
    }
    terms, _ = terms_and_gradients(OUTPUTS, BATCH)
    assert {name: float(terms[name]) for name in expected} == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("outputs", "batch"),
    [
        (OUTPUTS, BATCH | {"valid": np.zeros(LABEL.shape, bool)}),
        (jax.tree.map(np.zeros_like, OUTPUTS), BATCH),
        (OUTPUTS | {"speed": LABEL}, BATCH),
    ],
    ids=["no valid pixel", "a prediction of zero", "a perfect fit"],
)
def test_gradients_are_finite(outputs, batch):
    chex.assert_tree_all_finite(terms_and_gradients(outputs, batch))


def test_ordinal_entropy_equals_a_direct_calculation():
    label = np.kron(RNG.integers(2, 7, (4, 8)), np.ones((4, 4))).astype(np.float32)
    features, valid = OUTPUTS["features"][0], BATCH["valid"][0]
    kept = valid[::4, ::4]
    y, f = label[::4, ::4][kept], features[::4, ::4][kept]

    def unit(x):
        return x / np.linalg.norm(x)

    centres = {value: unit(f[y == value].mean(0)) for value in np.unique(y)}
    tight = np.mean([np.linalg.norm(unit(a) - centres[b]) for a, b in zip(f, y, strict=True)])
    pairs = itertools.combinations(centres, 2)
    spread = np.mean([np.linalg.norm(centres[a] - centres[b]) * (b - a) for a, b in pairs])
    found = jax.jit(ordinal_entropy)(features, label, valid)
    assert found == pytest.approx(tight - spread / np.ptp(y), abs=1e-5)


def test_scores_skip_unlabelled_pixels_and_clip_the_prediction():
    label = np.array([[2.0, 10, 33, 0, 66, 5]])
    scores = flow_scores(np.array([[3.0, 10, 99, 9, 9, 9]]), label, label != 5)
    assert scores["abs_rel"] == pytest.approx((0.5 + 0 + 1) / 3)
    assert scores["rmse"] == pytest.approx(np.sqrt((1 + 33**2) / 3))
    assert [scores[f"delta{k}"] for k in (1, 2, 3)] == pytest.approx([1 / 3, 2 / 3, 2 / 3])
    assert np.isnan(list(flow_scores(label, 0 * label).values())).all()


def test_the_published_protocol_crops_and_blends():
    image = RNG.uniform(0, 255, (500, 1000)).astype(np.float32)
    example = {"image": image, "odt": np.ones(image.shape, np.uint16), "valid": image >= 0}
    ramp = np.linspace(0, 1, 960)
    speed = Flow(protocol="published").predict(lambda x: {"speed": x + ramp}, example)["speed"]
    added = speed - image[10:490, 20:980]
    np.testing.assert_allclose(added[7, [0, 300, 959]], [1, 0.5, 1], atol=1e-4)
    np.testing.assert_allclose(flip_blend(image, image), image, atol=1e-4)


def test_a_quarter_turn_moves_every_map_alike():
    image = np.arange(25, dtype=np.float32).reshape(5, 5)
    arrays = {"image": image, "valid": image > 6, "flag": np.bool_(True)}
    turned = jax.jit(lambda: augmentation.warp(arrays, augmentation.rotation(90)))()
    np.testing.assert_allclose(turned["image"], np.rot90(image), atol=1e-4)
    np.testing.assert_array_equal(turned["valid"], np.rot90(image > 6))


def test_published_augmentation_keeps_labels_exact_and_on_their_pixels():
    speed = np.tile(np.arange(40, dtype=np.float32) + 20, (32, 1))
    arrays = {"image": 3 * speed, "speed": speed, "valid": speed > 0}
    keys = jax.random.split(jax.random.key(0), 200)
    out = jax.device_get(jax.jit(jax.vmap(Flow().augment, (0, None)))(keys, arrays))
    assert set(np.unique(out["speed"][out["valid"]])) == set(speed[0])
    assert not out["valid"].all() and not out["speed"][~out["valid"]].any()
    gain = (out["image"] / np.maximum(3 * out["speed"], 1))[:, 15, 10:30].mean(1)
    assert 0.89 < gain.min() < 0.92 and 1.08 < gain.max() < 1.11
    assert 0.4 < np.mean(abs(gain - 1) < 0.002) < 0.65
    assert 0.4 < np.mean(out["speed"][:, 16, 5] > out["speed"][:, 16, 35]) < 0.6


def test_varied_intensity_stays_in_range_and_vanishes_at_strength_zero():
    vary = jax.jit(augmentation.vary_intensity)
    image, key = jnp.asarray(8.5 * LABEL[0]), jax.random.key(1)
    chex.assert_trees_all_close(vary(key, image, 0.0), image, rtol=1e-5)
    strong = np.asarray(vary(key, image, 2.0))
    assert 0 <= strong.min() < strong.max() <= 255 and abs(strong - image).mean() > 5


def test_the_floors_recover_a_median_and_a_curve_of_brightness():
    image = np.tile(np.linspace(0, 255, 200, dtype=np.float32), (8, 1))
    speed = 4 + (image / 40) ** 2
    floors = fit_floors([{"image": image, "speed": speed, "valid": image >= 0}])
    np.testing.assert_allclose(floors["constant"](image)["speed"], np.median(speed), rtol=0.02)
    np.testing.assert_allclose(floors["brightness_lookup"](image)["speed"], speed, rtol=0.02)
