"""A vessel mask as a graph of branches, with their lengths, diameters and tortuosity.

Pixels are square and are the unit of length. Shapes: B branches with P points in all, J junctions.
"""

import dataclasses
import functools

import numpy as np
from scipy import ndimage

from octaflow_jax.biomarkers import skeleton

SMOOTHING = 3.0
"""The σ, in pixels along a branch, of the smoothing that removes the staircase of the grid."""


@dataclasses.dataclass(frozen=True)
class VesselGraph:
    """Branches run between junctions and free ends. Their points lie one after another.

    Attributes:
        shape: The mask's.
        pixels: (row, column) of the centrelines, in order along each branch, [P, 2]. A junction's
            pixel is in every branch that meets it.
        offsets: Branch `i` is `pixels[offsets[i]:offsets[i + 1]]`, [B + 1].
        points: `pixels` smoothed along each branch; they meet at the junctions, [P, 2].
        widths: The vessel's width at each point, [P].
        is_loop: Whether a branch ends where it starts, [B].
        junctions: (row, column) of the places where three or more branches meet, [J, 2].
    """

    shape: tuple[int, ...]
    pixels: np.ndarray
    offsets: np.ndarray
    points: np.ndarray
    widths: np.ndarray
    is_loop: np.ndarray
    junctions: np.ndarray

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def path(self, branch: int) -> np.ndarray:
        """The ordered pixels of one branch."""
        return self.pixels[self.offsets[branch] : self.offsets[branch + 1]]

    @functools.cached_property
    def branch(self) -> np.ndarray:
        """The branch of each point, [P]."""
        return np.repeat(np.arange(len(self)), np.diff(self.offsets))

    @functools.cached_property
    def shares(self) -> np.ndarray:
        """The length of centreline that each point stands for, [P]."""
        steps = np.zeros(len(self.points) + 1)
        steps[1:-1] = np.hypot(*np.diff(self.points, axis=0).T)
        steps[self.offsets] = 0
        return (steps[:-1] + steps[1:]) / 2

    @functools.cached_property
    def length(self) -> np.ndarray:
        """The arc length of each branch, [B]."""
        return np.bincount(self.branch, self.shares)

    @property
    def diameter(self) -> np.ndarray:
        """The mean width of each branch, [B]."""
        return self.mean_along(self.widths)

    @property
    def tortuosity(self) -> np.ndarray:
        """Arc over chord, [B]; NaN for a loop, which has no chord."""
        chord = np.hypot(*(self.points[self.offsets[1:] - 1] - self.points[self.offsets[:-1]]).T)
        return np.maximum(self.length / np.where(self.is_loop, np.nan, np.maximum(chord, 1)), 1)

    @functools.cached_property
    def skeleton(self) -> np.ndarray:
        """The centrelines as a mask."""
        mask = np.zeros(self.shape, bool)
        mask[tuple(self.pixels.T)] = True
        return mask

    def mean_along(self, values: np.ndarray) -> np.ndarray:
        """The mean over each branch's length [B] of values at the points [P]."""
        return np.bincount(self.branch, values * self.shares) / self.length

    def nearest_point(self) -> np.ndarray:
        """For every pixel of the image, the index of the nearest point; -1 if there is none."""
        index = np.full(self.shape, -1, np.int32)
        index[tuple(self.pixels.T)] = np.arange(len(self.pixels))
        if not len(self):
            return index
        nearest = ndimage.distance_transform_edt(
            index < 0, return_distances=False, return_indices=True
        )
        return index[tuple(nearest)]


def vessel_graph(mask: np.ndarray, smoothing: float = SMOOTHING) -> VesselGraph:
    """Traces a mask [H, W]. One that is empty, full or only dots has no branches.

    Spurs and loose pieces that are shorter than they are wide are bumps and blobs, and are dropped.
    Junctions that lie within the vessel's radius of each other are one. With no `smoothing`,
    lengths are those of the skeleton's steps.
    """
    mask = _without_pinholes(np.asarray(mask, bool))
    pixels, edges = skeleton.link_pixels(~mask if mask.all() else skeleton.thin(mask))
    radii = _distance_to_background(mask, pixels)
    edges = _without_spurs(edges, radii)
    degree = np.bincount(edges.ravel(), minlength=len(pixels))
    walk, offsets = _without_hooks(*skeleton.order_chains(edges, len(pixels)), radii, degree == 1)
    points = _smooth(pixels[walk], offsets, smoothing)
    junctions, is_loop = _junctions(pixels[walk], offsets, walk, radii[walk])
    normals = _normals(points, offsets)
    widths = _widths(mask, pixels[walk], normals, radii[walk])
    for ends, outwards in ((offsets[:-1], -1), (offsets[1:] - 1, 1)):  # Thinning eats free ends.
        eaten = np.minimum(radii[walk[ends]] - 0.5, smoothing) * (
            (degree[walk[ends]] < 3) & ~is_loop
        )
        points[ends] += (outwards * eaten * [-normals[1, ends], normals[0, ends]]).T
    return VesselGraph(mask.shape, pixels[walk], offsets, points, widths, is_loop, junctions)


def _without_pinholes(mask: np.ndarray) -> np.ndarray:
    """A hole of one pixel would put a loop and two junctions into its vessel."""
    filled = mask.copy()
    filled[1:-1, 1:-1] |= mask[:-2, 1:-1] & mask[2:, 1:-1] & mask[1:-1, :-2] & mask[1:-1, 2:]
    return filled


def _distance_to_background(mask: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """The distance transform at `pixels` only: along their row, then in the rows within reach."""
    columns = np.arange(mask.shape[1], dtype=np.int32)
    far = 2 * sum(mask.shape)
    across = columns - np.maximum.accumulate(np.where(mask, -far, columns), axis=1)
    ahead = np.minimum.accumulate(np.where(mask, far, columns)[:, ::-1], axis=1)[:, ::-1]
    np.minimum(across, ahead - columns, out=across)
    squared = across[tuple(pixels.T)].astype(float) ** 2
    searching, reach = np.arange(len(pixels)), 1
    while (searching := searching[squared[searching] > reach**2]).size and reach < len(mask):
        row, column = pixels[searching].T
        above = across[np.maximum(row - reach, 0), column]
        below = across[np.minimum(row + reach, len(mask) - 1), column]
        found = reach**2 + np.minimum(above, below).astype(float) ** 2
        squared[searching] = np.minimum(squared[searching], found)
        reach += 1
    return np.sqrt(squared)


def _without_spurs(edges: np.ndarray, radii: np.ndarray) -> np.ndarray:
    cut, pixel, degree = skeleton.cut_at_junctions(edges, len(radii))
    chain = skeleton.components(cut, pixel.size)
    steps = np.bincount(chain) - 1
    tips, roots = (np.flatnonzero(ends) for ends in (degree[pixel] == 1, degree[pixel] > 2))
    free_ends = np.bincount(chain[tips], minlength=len(steps))
    at_tips, at_root = (
        np.bincount(chain[at], radii[pixel[at]], len(steps)) for at in (tips, roots)
    )
    is_spur = (free_ends > 0) & (steps <= np.where(free_ends == 2, at_tips, 2 * at_root))
    return edges[~is_spur[chain[cut[:, 0]]]]


def _without_hooks(
    walk: np.ndarray, offsets: np.ndarray, radii: np.ndarray, is_tip: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Trims free ends that veer into a corner of a wide vessel, where the radius falls steeply."""
    sizes, at = np.diff(offsets), np.arange(len(walk))
    keep = np.ones(len(walk), bool)
    for ends in (offsets[:-1], offsets[1:] - 1):
        tip = np.repeat(ends, sizes)
        steps = np.abs(at - tip)
        gain = radii[walk] - radii[walk[tip]] - steps / 3
        gain *= is_tip[walk[tip]] & (3 * steps < np.repeat(sizes, sizes)) & (gain > 0.7)
        best = np.repeat(np.maximum.reduceat(gain, offsets[:-1]), sizes)
        trim = np.maximum.reduceat(steps * ((gain == best) & (gain > 0)), offsets[:-1])
        keep &= steps >= np.repeat(trim, sizes)
    return walk[keep], np.append(0, np.cumsum(keep))[offsets]


def _junctions(
    pixels: np.ndarray, offsets: np.ndarray, walk: np.ndarray, radii: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Merges forks that a short link joins. Returns the junctions, and which branches are loops."""
    ends = np.stack([offsets[:-1], offsets[1:] - 1], axis=1)
    _, first, node, degree = np.unique(walk[ends], True, True, True)
    is_short = ends[:, 1] - ends[:, 0] <= radii[ends].max(axis=1)
    is_link = is_short & (degree[node] > 2).all(axis=1) & (node[:, 0] != node[:, 1])
    place = skeleton.components(node[is_link], len(first))
    members = np.bincount(place)
    centres = [np.bincount(place, at) / members for at in pixels[ends.ravel()[first]].T]
    arms = np.bincount(place[node[~is_link]].ravel(), minlength=len(members))
    is_loop = (place[node[:, 0]] == place[node[:, 1]]) & ~is_link
    return np.stack(centres, axis=1)[arms > 2], is_loop


def _smooth(pixels: np.ndarray, offsets: np.ndarray, sigma: float) -> np.ndarray:
    """Diffuses every branch between its fixed ends; a step adds a variance of one half."""
    rate = np.full(len(pixels), 0.25, np.float32)
    rate[offsets[:-1]] = rate[offsets[1:] - 1] = 0
    points = pixels.T.astype(np.float32, order="C")
    for _ in range(round(2 * sigma**2)):
        points[:, 1:-1] += rate[1:-1] * np.diff(points, 2)
    return points.T


def _normals(points: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Unit vectors across the branches, [2, P]."""
    before, after = np.arange(len(points)) - 1, np.arange(len(points)) + 1
    before[offsets[:-1]] += 1
    after[offsets[1:] - 1] -= 1
    down, right = (along[after] - along[before] for along in points.T)
    return np.stack([right, -down]) / np.maximum(np.hypot(down, right), 1e-6)


def _widths(
    mask: np.ndarray, pixels: np.ndarray, normals: np.ndarray, radii: np.ndarray
) -> np.ndarray:
    """Finds both walls along the normal, starting a pixel short of the distance to the background.

    Twice that distance would be up to a pixel off, by the vessel's angle and its width's parity.
    """
    padded = np.pad(mask, 1, mode="edge")
    # A step along the vessel keeps diagonal rays off the pixels' corners.
    centres = (pixels.T + 1.5 + 0.35 * np.stack([-normals[1], normals[0]])).astype(np.float32)
    widths = 2 * (radii - 1)
    for beyond in (-0.75, -0.25, 0.25, 0.75, 1.25):
        reach = normals * (radii + beyond).astype(np.float32)
        for sample in (centres + reach, centres - reach):
            at = np.ravel_multi_index(tuple(sample.astype(int)), padded.shape, mode="clip")
            widths += padded.ravel()[at] / 2
    return widths
