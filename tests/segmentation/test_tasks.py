"""Labels, augmentation, losses and reports of the segmentation tasks."""

import jax
import numpy as np
import pytest
from scipy import special

from octaflow_jax import tasks
from octaflow_jax.errors import InputError

ROWS, COLUMNS = np.mgrid[:48, :48]
DISC = np.hypot(ROWS - 20, COLUMNS - 26) < 8
BAR = (ROWS >= 36) & (ROWS < 41)


def example(**labels):
    image = 40 + 180 * np.any(list(labels.values()), 0).astype(np.float32)
    return {"name": "scan", "image": image, "valid": np.ones((48, 48), bool), **labels}


def batch_of(task, *examples):
    return jax.tree.map(lambda *values: np.stack(values), *map(task.prepare, examples))


def loss_of(task, batch):
    def loss(logits):
        outputs = {f"{head}_logits": value for head, value in logits.items()}
        outputs |= {head: jax.nn.sigmoid(value) for head, value in logits.items()}
        return sum(task.loss(task.loss_sums(outputs, batch)).values())

    return jax.jit(jax.value_and_grad(loss))


def test_a_missing_label_is_learned_only_where_the_others_imply_it():
    task = tasks.build("retina", scale=None)
    batch = batch_of(task, example(large_vessels=BAR), example(faz=DISC))
    _, slopes = loss_of(task, batch)({head: np.zeros((2, 48, 48)) for head in task.heads})
    direction = {head: -np.sign(slope) for head, slope in slopes.items()}
    np.testing.assert_array_equal(direction["large_vessels"][0], 2 * BAR - 1)
    np.testing.assert_array_equal(direction["faz"][1], 2 * DISC - 1)
    assert (direction["vessels"][0, 38, 24], direction["vessels"][0, 10, 24]) == (1, 0)
    assert (direction["faz"][0, 24, 24], direction["faz"][0, 2, 2]) == (0, -1)
    assert (direction["vessels"][1, 20, 26], direction["vessels"][1, 38, 24]) == (-1, 0)


def test_cross_entropy_and_soft_dice_match_numpy():
    task = tasks.build("faz", dice_weight=2.0)
    logits = np.random.default_rng(0).normal(size=(1, 48, 48))
    valid = COLUMNS > 20
    value, _ = loss_of(task, batch_of(task, example(faz=DISC) | {"valid": valid}))({"faz": logits})
    p, y = special.expit(logits[0, valid]), DISC[valid]
    dice = 2 * (p * y).sum() / (p.sum() + y.sum())
    assert value == pytest.approx(-np.log(np.where(y, p, 1 - p)).mean() + 2 * (1 - dice), rel=1e-5)


@pytest.mark.parametrize("valid", [True, False])
def test_gradients_are_finite_for_a_perfect_fit_and_with_no_valid_pixel(valid):
    task = tasks.build("faz", dice_weight=1.0)
    batch = batch_of(task, example(faz=DISC) | {"valid": np.full((48, 48), valid)})
    value, slopes = loss_of(task, batch)({"faz": 400 * (DISC[None] - 0.5)})
    assert value == pytest.approx(0, abs=1e-6) and np.isfinite(slopes["faz"]).all()


def test_each_stage_of_octanet_learns_its_labels():
    task = tasks.build("vessels")
    line = ROWS == 5
    batch = batch_of(task, example(vessels=BAR | line, thick=BAR, thin=line))
    zeros = dict.fromkeys(("vessels", "pixel", "centreline"), np.zeros((1, 48, 48)))
    coarse, fine = (task.loss(task.loss_sums(o, batch)) for o in (zeros, zeros | {"refined": 0}))
    assert coarse == pytest.approx({"pixel": 5 / 48, "centreline": 1 / 48})
    assert fine == pytest.approx({"vessels": 6 / 48})
    derived = task.prepare(example(vessels=BAR))
    assert (derived["thick"] == BAR).all() and derived["thin"][:, 24].nonzero()[0].tolist() == [38]


@pytest.mark.parametrize(
    ("name", "options"),
    [("vessels", {}), ("faz", {}), ("retina", {"scale": None, "varied": 0.8, "empty": 0.0})],
)
def test_augmentation_keeps_labels_on_what_they_mark(name, options):
    task = tasks.build(name, **options)
    head = task.heads[0]
    arrays = task.prepare(example(**{head: DISC}))
    keys = jax.random.split(jax.random.key(0), 12)
    varied = jax.device_get(jax.jit(jax.vmap(lambda key: task.augment(key, arrays)))(keys))
    assert len({label.tobytes() for label in varied[head]}) > 5
    for image, label, valid in zip(varied["image"], varied[head], varied["valid"], strict=True):
        assert np.corrcoef(image[valid], label[valid])[0, 1] > 0.8


def test_a_large_export_is_trained_at_the_networks_scale():
    arrays = tasks.build("retina", scale=(16, 24)).prepare(example(faz=DISC))
    assert arrays["image"].shape == arrays["faz"].shape == (24, 24)
    assert arrays["faz"].mean() == pytest.approx(DISC.mean(), rel=0.1)
    assert set(np.unique(arrays["vessels"])) == {-1, 0}


def test_device_scores_agree_with_the_report():
    task = tasks.build("vessels")
    maps = {"vessels": 0.3 * BAR + 0.6 * np.random.default_rng(0).random((48, 48), np.float32)}
    scan = example(vessels=BAR)
    report, scores = task.report(maps, scan), jax.jit(task.scores)(maps, task.prepare(scan))
    for name in ("dice", "auc"):
        assert report[name] == pytest.approx(float(scores[name]), abs=1e-3)
    assert report["tolerant_dice"] > report["dice"] and 0 < report["cl_dice"] < 1


def test_the_report_names_the_mask_that_it_scored():
    task = tasks.build("retina")
    maps = {"large_vessels": 1.0 * BAR, "vessels": 1.0 * BAR, "faz": 0.0 * DISC}
    one = task.report(maps, example(large_vessels=BAR))
    assert one["dice"] == one["large_vessels_dice"] == 1
    two = task.report(maps, example(vessels=BAR, faz=DISC))
    assert (two["vessels_dice"], two["faz_dice"]) == (1, 0) and "dice" not in two
    with pytest.raises(InputError, match=r"scan: .* but the data set has veins"):
        task.report(maps, example(veins=BAR))


def test_class_accuracy_is_over_the_vessels_that_are_found():
    left = COLUMNS < 12
    maps = {"arteries": 1.0 * (BAR & left), "veins": 1.0 * (BAR & ~left)}
    report = tasks.build("artery_vein").report(maps, example(arteries=BAR, veins=DISC))
    assert (report["class_accuracy"], report["arteries_dice"]) == (0.25, 0.4)


def test_centred_crops_hold_the_faz():
    task = tasks.build("retina", scale=None, crop=(26, 26), centred=1.0)
    arrays, rng = task.prepare(example(faz=DISC)), np.random.default_rng(0)
    assert {int(task.cut(arrays, rng)["faz"].sum()) for _ in range(20)} == {DISC.sum()}


def test_the_starting_models_probabilities_fill_only_unknown_labels():
    task = tasks.build("retina", scale=(16, 24), retain=True)
    own = {f"own_{head}": np.full((48, 48), 0.75, np.float16) for head in ("vessels", "faz")}
    batch = batch_of(task, example(large_vessels=BAR) | own, example(faz=DISC))
    assert set(np.unique(batch["large_vessels"][0])) == {0, 1}
    assert (batch["vessels"][0, 19, 12], batch["vessels"][0, 5, 12]) == (1, 0.75)
    assert (batch["faz"][0, 12, 12], batch["faz"][0, 1, 1], batch["vessels"][1, 1, 1]) == (
        0.75,
        0,
        -1,
    )
    _, slopes = loss_of(task, batch)(dict.fromkeys(task.heads, np.full((2, 24, 24), np.log(3))))
    assert slopes["vessels"][0, 5, 12] == pytest.approx(0, abs=1e-9)
    assert slopes["vessels"][0, 19, 12] < 0


@pytest.mark.parametrize(("head", "parities"), [("vessels", {0}), ("large_vessels", {0, 1})])
def test_only_scans_with_capillary_labels_keep_their_pixels_parity(head, parities):
    task = tasks.build("retina", scale=None, crop=(40, 40), varied=0.0, empty=0.0, even=1.0)
    arrays = task.prepare(example(**{head: (ROWS == 24) & (COLUMNS == 22)}))
    rng, augment = np.random.default_rng(0), jax.jit(task.augment)
    labels = (augment(jax.random.key(i), task.cut(arrays, rng))[head] for i in range(12))
    places = np.concatenate([np.argwhere(label > 0.5) for label in labels])
    assert set(places.ravel() % 2) == parities and len(np.unique(places, axis=0)) > 5
