"""A FAZ label for data sets that label capillaries only."""

import numpy as np
from scipy import ndimage

LEAST_RADIUS = 0.025  # of the scan's side; smaller gaps lie between any capillaries
NECK = 0.3  # Openings narrower than this share of the gap's width are not followed.


def central_gap(vessels: np.ndarray) -> np.ndarray:
    """The widest vessel-free area around the middle of a mask; empty if it has none."""
    distance = ndimage.distance_transform_edt(~np.pad(vessels, 1, constant_values=True))[1:-1, 1:-1]
    middle = np.zeros_like(vessels)
    middle[tuple(slice(side // 3, side - side // 3) for side in vessels.shape)] = True
    centre = np.unravel_index(np.argmax(distance * middle), vessels.shape)
    if distance[centre] < LEAST_RADIUS * min(vessels.shape) or not vessels.any():
        return np.zeros_like(vessels)
    reach = NECK * distance[centre]
    cores, _ = ndimage.label(distance > reach)
    gap = ndimage.distance_transform_edt(cores != cores[centre]) <= reach + 1
    return ndimage.binary_fill_holes(gap & ~vessels)
