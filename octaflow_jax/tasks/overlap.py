"""Scores of one image's mask against its label (Ma et al., IEEE TMI 2021; Shit et al., CVPR 2021).

A ratio whose denominator is zero does not exist and is left out, except that an empty mask agrees
perfectly with an empty label.
"""

import numpy as np
from scipy import ndimage


def overlap_scores(
    mask: np.ndarray, label: np.ndarray, valid: np.ndarray, *, tolerant: bool = False
) -> dict[str, float]:
    """The scores that follow from the confusion matrix over the valid pixels.

    Args:
        mask: The prediction, bool [H, W].
        label: The truth, bool [H, W].
        valid: The pixels to count.
        tolerant: Whether a predicted pixel that shares a side with the label counts as a hit: the
            "three-pixel tolerance" for centreline labels. It forgives no miss.
    """
    accepted = (ndimage.binary_dilation(label) if tolerant else label)[valid]
    mask, label = mask[valid], label[valid]
    tp, fp = float(np.sum(mask & accepted)), float(np.sum(mask & ~accepted))
    fn, tn = float(np.sum(label & ~mask)), float(np.sum(~mask & ~label))
    n = tp + fp + fn + tn
    chance = (tp + fp) * (tp + fn) + (tn + fn) * (tn + fp)
    ratios = {
        "dice": (2 * tp, 2 * tp + fp + fn) if tp + fp + fn else (n, n),
        "jaccard": (tp, tp + fp + fn) if tp + fp + fn else (n, n),
        "accuracy": (tp + tn, n),
        "sensitivity": (tp, tp + fn),
        "specificity": (tn, tn + fp),
        "false_discovery_rate": (fp, fp + tp),
        "kappa": (n * (tp + tn) - chance, n * n - chance),
    }
    scores = {name: above / below for name, (above, below) in ratios.items() if below}
    if "sensitivity" in scores and "specificity" in scores:
        scores["g_mean"] = (scores["sensitivity"] * scores["specificity"]) ** 0.5
        scores["balanced_accuracy"] = (scores["sensitivity"] + scores["specificity"]) / 2
    return scores


def area_under_roc(probability: np.ndarray, label: np.ndarray) -> float | None:
    """The chance that a labelled pixel outranks an unlabelled one, a tie counting half."""
    inside, outside = np.sort(probability[label]), np.sort(probability[~label])
    if not inside.size or not outside.size:
        return None
    below = np.searchsorted(outside, inside, "left") + np.searchsorted(outside, inside, "right")
    return float(below.mean() / (2 * outside.size))


def centreline_dice(mask: np.ndarray, label: np.ndarray) -> float:
    """clDice: the harmonic mean of the share of each skeleton that lies in the other mask."""
    from skimage.morphology import skeletonize

    if not mask.any() or not label.any():
        return float(mask.any() == label.any())
    precision, recall = label[skeletonize(mask)].mean(), mask[skeletonize(label)].mean()
    return float(2 * precision * recall / (precision + recall)) if precision + recall else 0.0
