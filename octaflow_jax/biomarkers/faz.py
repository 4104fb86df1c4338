"""The size and shape of the foveal avascular zone."""

import dataclasses
import math

import numpy as np
from scipy import fft, ndimage, spatial
from skimage import measure

from octaflow_jax.biomarkers.ellipse import Ellipse
from octaflow_jax.biomarkers.scale import Spacing

FEWEST_PIXELS = 30
"""A smaller zone has an area, but its shape would be that of the pixels."""


@dataclasses.dataclass(frozen=True)
class Zone:
    """One region without holes. Points are (row, column) × `spacing`, from the image's corner.

    Attributes:
        mask: The region within `box`.
        box: Its rows and columns in the image.
        spacing: A pixel's height and width.
        ellipse: The one with the same second moments.
        outline: A smooth sub-pixel polygon, [N, 2].
    """

    mask: np.ndarray
    box: tuple[slice, slice]
    spacing: Spacing
    ellipse: Ellipse
    outline: np.ndarray

    @property
    def area(self) -> float:
        return np.count_nonzero(self.mask) * self.spacing[0] * self.spacing[1]

    @property
    def perimeter(self) -> float:
        """The outline's length, and no less than a disc of this area has."""
        length = np.hypot(*(self.outline - np.roll(self.outline, 1, axis=0)).T).sum()
        return max(float(length), math.sqrt(4 * math.pi * self.area))

    @property
    def hull(self) -> np.ndarray:
        return self.outline[spatial.ConvexHull(self.outline).vertices]

    @property
    def solidity(self) -> float:
        return min(1.0, _polygon_area(self.outline) / _polygon_area(self.hull))


def find_zone(mask: np.ndarray, spacing: Spacing = (1.0, 1.0)) -> Zone | None:
    """The largest piece of a mask with its holes filled; None if the mask is empty."""
    labels, count = ndimage.label(mask, np.ones((3, 3)))
    if not count:
        return None
    largest = int(np.bincount(labels[mask]).argmax())
    box = ndimage.find_objects(labels, largest)[-1]
    inside = ndimage.binary_fill_holes(labels[box] == largest)
    corner = np.array([box[0].start, box[1].start]) + 0.5

    moments = measure.moments_central(inside.astype(np.float64), order=2)
    moments /= moments[0, 0]
    covariance = np.array([[moments[2, 0], moments[1, 1]], [moments[1, 1], moments[0, 2]]])
    covariance = (covariance + np.eye(2) / 12) * np.outer(spacing, spacing)  # Pixels are squares.
    variances, directions = np.linalg.eigh(covariance)
    centre = (corner + ndimage.center_of_mass(inside)) * spacing
    ellipse = Ellipse(centre, 2 * directions * np.sqrt(variances))

    contour = max(measure.find_contours(np.pad(inside, 1), 0.5, fully_connected="high"), key=len)
    radius = math.sqrt(np.count_nonzero(inside) * spacing[0] * spacing[1] / math.pi)
    outline = _smooth((contour - 1 + corner) * spacing, max(1.5 * max(spacing), radius / 10))
    return Zone(inside, box, spacing, ellipse, outline)


def _smooth(contour: np.ndarray, sigma: float) -> np.ndarray:
    """Removes the staircase from a closed line: a Gaussian with its shrinkage added back."""
    along = np.append(0, np.cumsum(np.hypot(*np.diff(contour, axis=0).T)))
    steps = np.linspace(0, along[-1], max(256, 2 * len(contour)), endpoint=False)
    even = np.stack([np.interp(steps, along, axis) for axis in contour.T], axis=1)
    sigma = min(sigma, along[-1] / 16)
    gain = np.exp(-2 * (np.pi * sigma * fft.rfftfreq(len(steps), steps[1])) ** 2)[:, None]
    return fft.irfft(fft.rfft(even, axis=0) * gain * (2 - gain), len(steps), axis=0)


def _polygon_area(points: np.ndarray) -> float:
    y, x = points.T
    return abs(float(x @ np.roll(y, 1) - y @ np.roll(x, 1))) / 2
