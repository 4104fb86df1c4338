"""Masks from probabilities, and their scores, on arrays that can be checked by eye."""

import numpy as np
import pytest

from octaflow_jax.tasks import masks, overlap

EVERYWHERE = np.ones((10, 10), bool)


def rows(first, last):
    mask = np.zeros((10, 10), bool)
    mask[first : last + 1] = True
    return mask


def test_scores_of_a_known_confusion_matrix():
    scores = overlap.overlap_scores(rows(1, 4), rows(0, 2), EVERYWHERE)  # 20, 20, 10, 50
    assert scores == pytest.approx(
        {
            "dice": 4 / 7,
            "jaccard": 2 / 5,
            "accuracy": 0.7,
            "sensitivity": 2 / 3,
            "specificity": 5 / 7,
            "false_discovery_rate": 1 / 2,
            "kappa": (0.7 - 0.54) / (1 - 0.54),
            "g_mean": (10 / 21) ** 0.5,
            "balanced_accuracy": 29 / 42,
        }
    )


def test_tolerance_forgives_false_positives_beside_the_label_and_no_miss():
    def dice(mask, label, tolerant):
        return overlap.overlap_scores(mask, label, EVERYWHERE, tolerant=tolerant)["dice"]

    assert (dice(rows(3, 5), rows(4, 4), False), dice(rows(3, 5), rows(4, 4), True)) == (0.5, 1)
    assert dice(rows(5, 5), rows(4, 4), True) == pytest.approx(2 / 3)
    dot = rows(4, 4) & rows(4, 4).T
    assert dice(np.roll(dot, (1, 1), (0, 1)), dot, True) == 0  # The cross has no corners.


def test_invalid_pixels_do_not_count_and_undefined_ratios_are_left_out():
    assert overlap.overlap_scores(rows(0, 9), rows(0, 2), rows(0, 2))["dice"] == 1
    nothing = overlap.overlap_scores(~EVERYWHERE, ~EVERYWHERE, EVERYWHERE)
    assert nothing == {"dice": 1, "jaccard": 1, "accuracy": 1, "specificity": 1}


@pytest.mark.parametrize("seed", range(3))
def test_auc_is_the_share_of_pairs_in_order(seed):
    rng = np.random.default_rng(seed)
    probability, label = rng.integers(6, size=60) / 5, rng.random(60) < 0.4
    order = np.sign(probability[label][:, None] - probability[~label])
    assert overlap.area_under_roc(probability, label) == pytest.approx((order.mean() + 1) / 2)
    assert overlap.area_under_roc(probability, label & False) is None


def test_cl_dice_ignores_width_and_sees_gaps():
    thin, thick = np.zeros((2, 11, 100), bool)
    thin[5], thick[4:7] = True, True
    assert overlap.centreline_dice(thick, thin) > 0.98
    assert overlap.centreline_dice(thin & (np.arange(100) < 50), thin) == pytest.approx(2 / 3)
    assert overlap.centreline_dice(thin & False, thin) == 0


def test_the_faz_is_one_filled_region_or_nothing():
    probability = np.zeros((100, 100))
    probability[40:60, 40:60], probability[48:52, 48:52] = 0.95, 0.1
    probability[5:10, 5:10], probability[65:95, 65:95], probability[30:, :30] = 0.99, 0.6, 1
    expected = np.zeros((100, 100), bool)
    expected[40:60, 40:60] = True
    np.testing.assert_array_equal(masks.to_masks({"faz": probability})["faz"], expected)
    assert not masks.to_masks({"faz": 0.7 * probability})["faz"].any()
    assert masks.to_masks({"faz": probability}, valid=~expected)["faz"].sum() == 25


def test_masks_agree_with_each_other():
    maps = {
        "vessels": [0.9, 0.2, 0.1],
        "large_vessels": [0.1, 0.8, 0.1],
        "arteries": [0.7, 0.3, 0.2],
        "veins": [0.6, 0.4, 0.1],
        "speed": [9, 9, 9],
    }
    found = masks.to_masks({name: np.array([values]) for name, values in maps.items()})
    assert {name: mask[0].tolist() for name, mask in found.items()} == {
        "vessels": [1, 1, 0],
        "large_vessels": [0, 1, 0],
        "arteries": [1, 0, 0],
        "veins": [0, 1, 0],
    }


def test_otsu_splits_a_faint_map():
    np.testing.assert_array_equal(masks.binarize(0.1 + 0.2 * rows(2, 4), "otsu"), rows(2, 4))
