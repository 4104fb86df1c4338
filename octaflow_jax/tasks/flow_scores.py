"""The published scoring of speed maps (Cheng et al., CVPR 2025), for NumPy and JAX arrays alike."""

import math
from typing import Any

import numpy as np

MIN_SPEED, MAX_SPEED = 0.001, 66.0

PUBLISHED_CROP = np.s_[10:490, 20:980]
"""The rows and columns that are left without the registration borders."""


def flip_blend(plain: Any, mirrored: Any) -> Any:
    """Blends a prediction [..., W] with the mirrored-back prediction of the mirrored image."""
    u = np.linspace(0, 1, plain.shape[-1], dtype=np.float32)
    left = 1 - np.clip(20 * (u - 0.05), 0, 1)
    right = left[::-1]
    return right * plain + left * mirrored + (1 - left - right) * (plain + mirrored) / 2


def flow_scores(prediction: Any, label: Any, valid: Any = True) -> dict[str, Any]:
    """The nine published metrics of one image [H, W] of speeds; NaN if no pixel is scored."""
    xp = prediction.__array_namespace__()
    scored = valid & (label > MIN_SPEED) & (label < MAX_SPEED)
    count = xp.where(scored.any(), scored.sum().astype(prediction.dtype), xp.nan)

    def mean(values: Any) -> Any:
        return xp.where(scored, values, 0).sum() / count

    prediction = xp.clip(prediction, MIN_SPEED, MAX_SPEED)
    label = xp.where(scored, label, 1)
    error, d = prediction - label, xp.log(prediction / label)
    return {
        "abs_rel": mean(abs(error) / label),
        "rmse": xp.sqrt(mean(error**2)),
        "silog": 100 * xp.sqrt(mean((d - mean(d)) ** 2)),
        "log10": mean(abs(d)) / math.log(10),
        "sq_rel": mean(error**2 / label),
        "rmse_log": xp.sqrt(mean(d**2)),
        **{f"delta{k}": mean(abs(d) < k * math.log(1.25)) for k in (1, 2, 3)},
    }
