"""Simulated ODT: a real pair's vessels and speeds, without the bands and breaks.

ODT reads speed × |cos(angle to the beam)|, so a reading can only fall short of the speed. The speed
along a vessel is therefore a high quantile of the readings nearby, which dropouts do not pull down.

Shapes: P points along the centrelines; images are [H, W]. Lengths are in pixels.
"""

from collections.abc import Callable

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse import linalg

from octaflow_jax.biomarkers.graph import VesselGraph, vessel_graph
from octaflow_jax.errors import InputError
from octaflow_jax.simulation.drawing import footprint
from octaflow_jax.simulation.tissue import cross_section
from octaflow_jax.simulation.trees import Vessels

QUANTILE = 0.95
BORDER = 24
"""The images are mirrored this far, so that centrelines run out to their edges."""


def simulate_odt(octa: np.ndarray, odt: np.ndarray, valid: np.ndarray | None = None) -> np.ndarray:
    """Redraws the vessels of an OCTA image with the speeds that its ODT image implies.

    Args:
        octa: Grey levels on any scale.
        odt: Speed × 1000, aligned with `octa`.
        valid: If given, the other pixels are neither read nor changed.

    Returns:
        uint16 speed × 1000. Away from the vessels it is `odt`, noise floor included.
    """
    if (
        octa.ndim != 2
        or octa.shape != odt.shape
        or (valid is not None and valid.shape != odt.shape)
    ):
        raise InputError(f"expected 2-D images of one size, found {octa.shape} and {odt.shape}")
    valid = np.ones(odt.shape, bool) if valid is None else np.asarray(valid, bool)
    nearest = ndimage.distance_transform_edt(~valid, return_distances=False, return_indices=True)
    image, speed = (
        np.pad(each[tuple(nearest)].astype(np.float32), BORDER, "symmetric") for each in (octa, odt)
    )
    image = _levelled(image)
    floor = max(float(np.percentile(speed, 20)), 1)

    graph = vessel_graph(_vessel_mask(image, speed / floor))
    if len(graph):
        widths = _smoother(graph, 3)(graph.widths)
        brightness = _smoother(graph, 5)(image[tuple(graph.pixels.T)].clip(0.05, 1.2))
        centre = _centre_speeds(graph, widths, brightness, speed, floor)
        # A threshold makes faint vessels too wide and bright ones too narrow.
        radius = np.maximum(widths / 2 + 2 * brightness - 0.75, 1.4)
        speed = _redraw(graph, radius, centre, speed, floor)
    speed = np.where(valid, speed[BORDER:-BORDER, BORDER:-BORDER], odt)
    return np.rint(speed).clip(0, 65535).astype(np.uint16)


def _levelled(image: np.ndarray) -> np.ndarray:
    """Removes stripes and speckle; the local background becomes 0 and the brightest vessels 1."""
    stripes = ndimage.uniform_filter1d(image - ndimage.median_filter(image, (7, 1)), 151)
    image = ndimage.gaussian_filter(image - stripes, (1.1, 1.2))
    low, high = np.percentile(image, (3, 98))
    image = (image - low) / max(high - low, 0.1 * (image.max() - low), 1e-6)
    bright = ndimage.uniform_filter(ndimage.maximum_filter(image, 81), 81)
    image /= np.maximum((1 + bright) / 2, 0.7)
    dark = ndimage.uniform_filter(ndimage.minimum_filter(image, 31), 61).clip(-0.1, 0.3)
    return (image - dark) / (1 - dark)


def _vessel_mask(image: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """Bright areas and ridges of an image in about 0…1; flow above the floor tips faint ones."""
    evidence = image + 0.12 * np.log(ndimage.gaussian_filter(flow, 0.8).clip(1, 8))
    ridge = evidence - ndimage.gaussian_filter(evidence, 5)
    wide = ndimage.grey_opening(ndimage.uniform_filter(image, 3), 13) > 0.65
    mask = wide | (image > 0.72) | (evidence > 0.28) & (ridge > 0.035)
    return _without_specks(~_without_specks(~mask))


def _without_specks(mask: np.ndarray) -> np.ndarray:
    labels, _ = ndimage.label(mask)
    return mask & (np.bincount(labels.ravel()) > 8)[labels]


def _centre_speeds(
    graph: VesselGraph, widths: np.ndarray, brightness: np.ndarray, speed: np.ndarray, floor: float
) -> np.ndarray:
    """The slowly varying speed on the centrelines, [P].

    Readings are pooled across junctions as ratios to the usual speed for the vessel's calibre in
    this scan. A vessel that is too short to span its bands, or has vanished, tends to that speed.
    """
    sharp, soft = (ndimage.gaussian_filter(speed, s)[tuple(graph.pixels.T)] for s in (0.5, 1.5))
    readings = np.maximum(np.where(widths > 8, soft, sharp), floor)
    usual = _usual_speeds(widths * brightness**4, readings)
    pool = _smoother(graph, 25 + 18 * widths, across_junctions=True)
    excess = _local_quantile(np.log(readings / usual), pool)
    bands_seen = pool(graph.length[graph.branch] / (20 + 4 * widths) * (readings > 2 * floor))
    speeds = usual * np.exp(excess * -np.expm1(-1.3 * bands_seen))
    return _smoother(graph, 8 + widths, across_junctions=True)(speeds)


def _usual_speeds(calibre: np.ndarray, readings: np.ndarray) -> np.ndarray:
    groups = np.array_split(np.argsort(calibre), np.clip(len(calibre) // 300, 1, 25))
    # Each group takes in all that lies within 15% of it, so that like vessels are never split.
    members = [
        (calibre >= calibre[group[0]] / 1.15) & (calibre <= calibre[group[-1]] * 1.15)
        for group in groups
    ]
    speeds = [np.quantile(readings[chosen], QUANTILE) for chosen in members]
    return np.interp(calibre, [np.median(calibre[group]) for group in groups], speeds)


def _local_quantile(values: np.ndarray, pool: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Pools the share of values below each of a ladder of levels, and finds where it crosses."""
    levels, step = np.linspace(-2.2, 0.8, 61, retstep=True)
    share = pool(np.clip((levels - values[:, None]) / step + 0.5, 0, 1))
    rung = np.clip((share < QUANTILE).sum(1), 1, len(levels) - 1)
    below, above = (share[np.arange(len(share)), each] for each in (rung - 1, rung))
    between = (QUANTILE - below) / np.maximum(above - below, 1e-6)
    return levels[rung - 1] + step * between.clip(0, 1)


def _smoother(
    graph: VesselGraph, reach: float | np.ndarray, across_junctions: bool = False
) -> Callable[[np.ndarray], np.ndarray]:
    """A weighted mean along the vessels, whose weights fall by a factor e over `reach`."""
    count = len(graph.pixels)
    reach = np.broadcast_to(reach, count).astype(float)
    first = np.flatnonzero(np.diff(graph.branch) == 0)
    second, weight = first + 1, reach[first] ** 2
    if across_junctions:
        one, other = _meeting_ends(graph)
        diameters = np.sort(graph.diameter[graph.branch[[one, other]]], axis=0)
        # Branches of like width continue each other; a twig says little about its trunk.
        likeness = (diameters[0] / np.maximum(diameters[1], 1)) ** 4
        first, second = np.append(first, one), np.append(second, other)
        weight = np.append(weight, reach[one] * likeness)
    links = sparse.coo_array((weight, (first, second)), shape=(count, count))
    system = sparse.csgraph.laplacian(links + links.T) + sparse.eye_array(count)
    return linalg.splu(system.tocsc()).solve


def _meeting_ends(graph: VesselGraph) -> tuple[np.ndarray, np.ndarray]:
    """The pairs of points that end branches at the same pixel."""
    ends = np.concatenate([graph.offsets[:-1], graph.offsets[1:] - 1])
    pixel = np.ravel_multi_index(tuple(graph.pixels[ends].T), graph.shape)
    junction = np.unique(pixel, return_inverse=True)[1]
    meets = sparse.csr_array((np.ones(len(ends)), (np.arange(len(ends)), junction)))
    one, other = sparse.triu(meets @ meets.T, 1).nonzero()
    return ends[one], ends[other]


def _redraw(
    graph: VesselGraph, radius: np.ndarray, centre: np.ndarray, speed: np.ndarray, floor: float
) -> np.ndarray:
    # Pieces a third of a radius long draw a wide vessel as well as a piece to every pixel.
    steps = np.arange(len(radius)) - graph.offsets[graph.branch]
    kept = steps % np.ceil(graph.diameter / 6).clip(1)[graph.branch] == 0
    kept[graph.offsets[1:] - 1] = True
    parent = np.arange(kept.sum()) - (steps[kept] > 0)
    radius, centre = radius[kept], centre[kept]

    hits = footprint(Vessels(graph.points[kept], parent, radius**3), (len(speed), len(speed.T)))
    wall = hits.interpolate(radius)
    profile = cross_section(np.minimum(hits.distance / wall, 1), wall)
    drawn = np.maximum(hits.paint(hits.interpolate(centre) * profile), floor)
    cover = hits.paint(np.minimum(wall + 0.5 - hits.distance, 1))
    return speed + cover * (drawn - speed)
