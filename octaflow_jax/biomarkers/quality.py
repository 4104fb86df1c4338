"""Flags for scans whose numbers deserve a second look. They change no measure."""

import numpy as np
from scipy import ndimage

from octaflow_jax.biomarkers import grid
from octaflow_jax.biomarkers.faz import Zone

FLAGS = {
    "not_angiogram": "Blank, smooth, noise or with dark vessels; or its name calls it a localizer",
    "motion_stripes": "Whole rows or columns are much brighter or darker than their neighbours",
    "weak_signal": "Dim, mostly noise, or shadowed over more than a quarter of the field",
    "no_faz": "No foveal avascular zone was found",
    "faz_off_centre": "The FAZ lies over 15% of the field from its middle",
    "faz_in_pieces": "The FAZ mask has holes or pieces; the largest was filled and measured",
    "metadata_conflict": "The manifest, the file and the flags disagree on the scale or the eye",
}
SIDE = 304
"""Texture is judged with the shorter side at no more than this many pixels …"""
COARSEST_MM = 0.02
"""… unless that would blur the capillaries of a wide field away."""


def image_flags(pixels: np.ndarray, valid: np.ndarray, pixel_mm: float | None = None) -> list[str]:
    """What is amiss in the `valid` part of an image in 0…255."""
    cell = max(1, min(min(pixels.shape) / SIDE, COARSEST_MM / pixel_mm if pixel_mm else np.inf))
    seen = grid.coverage(valid, (1, 1), cell) > 0.5
    if not valid.all():
        pixels = np.where(valid, pixels, pixels.mean(where=valid))
    image = grid.coverage(pixels, (1, 1), cell)
    fine = ndimage.uniform_filter(image, 3)
    detail = (fine - ndimage.uniform_filter(image, 15))[seen]
    if not detail.size or detail.std() < 0.01:
        return ["not_angiogram"]

    texture = np.median(np.abs(detail)) / image[seen].mean()
    skew = np.mean(detail * detail * detail) / detail.std() ** 3
    structure = detail.std() / (image - fine)[seen].std()
    # Capillaries give an angiogram texture everywhere, and its vessels are the bright side of it.
    if texture < (0.115 if structure > 2.2 else 0.06) or skew < -0.1 or structure < 0.45:
        return ["not_angiogram"]

    blocks = grid.coverage(image, (1, 1), min(image.shape) / 12)
    shadowed = np.mean(blocks < 0.5 * np.quantile(blocks, 0.75))
    found = {
        "motion_stripes": max(_striping(pixels), _striping(pixels.T)) > 0.7 * image[seen].std(),
        "weak_signal": shadowed > 0.25 or structure < 0.8 or np.mean(image[seen] > 100) < 0.01,
    }
    return [flag for flag, is_set in found.items() if is_set]


def faz_flags(mask: np.ndarray, zone: Zone | None) -> list[str]:
    """What is amiss with a FAZ mask, given the zone that was found in it."""
    if zone is None:
        return ["no_faz"]
    offset = zone.ellipse.centre / zone.spacing / mask.shape - 0.5
    kept = np.count_nonzero(zone.mask & mask[zone.box])
    found = {
        "faz_off_centre": np.hypot(*offset) > 0.15,
        "faz_in_pieces": kept < 0.98 * max(np.count_nonzero(mask), np.count_nonzero(zone.mask)),
    }
    return [flag for flag, is_set in found.items() if is_set]


def _striping(pixels: np.ndarray) -> float:
    """How far the background of the worst hundredth of the rows lies from their neighbours'.

    A row counts only if it stands out in most eighths of its length, which no vessel does.
    """
    rows, step = len(pixels), max(1, pixels.shape[1] // 320)
    samples = pixels[:, ::step]
    if min(samples.shape) < 32:
        return 0.0
    eighths = np.sort(samples[:, : samples.shape[1] // 8 * 8].reshape(rows, 8, -1))
    background = eighths[..., int(0.3 * eighths.shape[2])].T
    margin = max(2, rows // 50)
    usual = ndimage.median_filter(background.ravel(), 2 * margin + 1).reshape(8, rows)
    excess = np.median(background - usual, axis=0)[margin:-margin]
    return float(np.sqrt(np.sort(excess**2)[-max(2, rows // 100) :].mean()))
