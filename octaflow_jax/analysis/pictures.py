"""The pictures that show how each of a scan's measures came about."""

import pathlib
from collections.abc import Mapping

import numpy as np

from octaflow_jax import io
from octaflow_jax.analysis.geometry import Geometry
from octaflow_jax.biomarkers import regions
from octaflow_jax.biomarkers.faz import Zone
from octaflow_jax.biomarkers.graph import VesselGraph
from octaflow_jax.biomarkers.measures import Measurement
from octaflow_jax.biomarkers.orientation import Orientation, polar_curve
from octaflow_jax.report import canvas, plots
from octaflow_jax.report.canvas import BLUE, GREEN, ORANGE, RED, WHITE, YELLOW, Canvas

FOLDER = "report"
MOST_TORTUOUS = 1.3
CAPTIONS = {
    "region.jpg": ("Region", "The part of the image that was measured"),
    "scan.jpg": ("Scan", "Ignored pixels are black"),
    "vessels.png": ("Vessel map", "Large vessels in orange, the FAZ in blue"),
    "skeleton.png": ("Skeleton", "Centrelines, without spurs"),
    "bifurcations.png": ("Bifurcations", "Branch points in red"),
    "boxes.svg": ("Box count", "The fractal dimension is minus the slope"),
    "orientation.jpg": ("Orientation", "Coloured as the rim of the mirrored plot"),
    "polar.svg": ("Orientation distribution", "The polar curves in blue, their ellipses in red"),
    "tortuosity.png": ("Tortuosity", f"From 1 (blue) to {MOST_TORTUOUS} (red); loops are white"),
    "arteries_veins.jpg": ("Arteries and veins", "Arteries in red, veins in blue"),
    "faz.jpg": ("FAZ", "Outline in yellow, ellipse in red, convex hull in green"),
    "etdrs.jpg": ("ETDRS fields", "Vessel density in percent; N is nasal and T temporal"),
}


def path(out: pathlib.Path, name: str, picture: str) -> pathlib.Path:
    return out / FOLDER / f"{name}_{picture}"


def draw(
    scan: io.Scan,
    frame: np.ndarray | None,
    masks: Mapping[str, np.ndarray],
    found: Measurement,
    geometry: Geometry,
    grid_um: float,
) -> dict[str, bytes]:
    """The files of those `CAPTIONS` that apply to a scan, in their order."""
    spacing = geometry.spacing_mm or (1.0, 1.0)
    pixels = scan.pixels if scan.valid is None else scan.pixels * scan.valid
    extent = np.multiply(pixels.shape, spacing)
    image, blank = Canvas(extent, pixels), Canvas(extent)
    files = {"scan.jpg": image.jpeg()}
    if scan.cropped:
        files["region.jpg"] = _region(scan, pixels, frame)
    layers = {"faz": BLUE, "vessels": WHITE, "large_vessels": ORANGE}
    if layers.keys() & masks.keys():
        files["vessels.png"] = _tinted(blank, masks, layers, 1.0).png()
    if {"arteries", "veins"} & masks.keys():
        classes = {"arteries": RED, "veins": BLUE}
        files["arteries_veins.jpg"] = _tinted(image, masks, classes, 0.9).jpeg()
    if network := found.networks.get("vessels"):
        files |= _skeletons(network.graph) if network.graph else {}
        files |= _orientation(network.orientation, extent) if network.orientation else {}
        if boxes := network.boxes:
            files["boxes.svg"] = plots.box_count(boxes.sizes * grid_um, boxes.counts).encode()
    if found.zone:
        files["faz.jpg"] = _faz(found.zone, pixels)
        if found.fields:
            files["etdrs.jpg"] = _etdrs(image, found.zone, found.fields, geometry.eye)
    return {name: files[name] for name in CAPTIONS if name in files}


def _region(scan: io.Scan, pixels: np.ndarray, frame: np.ndarray | None) -> bytes:
    if frame is None:
        frame = np.full(scan.shape, 96, np.uint8)
        frame[scan.region.slices] = pixels
    rows, columns = scan.region.slices
    corners = [(rows.start, columns.start), (rows.start, columns.stop)]
    corners += [(rows.stop, columns.stop), (rows.stop, columns.start)]
    return Canvas(np.array(scan.shape), frame).outline(np.array(corners), YELLOW).jpeg()


def _tinted(
    under: Canvas, masks: Mapping[str, np.ndarray], layers: dict[str, canvas.Colour], opacity: float
) -> Canvas:
    picture = under.copy()
    for name in filter(masks.__contains__, layers):
        picture.tint(masks[name], layers[name], opacity)
    return picture


def _skeletons(graph: VesselGraph) -> dict[str, bytes]:
    excess = (graph.tortuosity - 1) / (MOST_TORTUOUS - 1)
    lines = canvas.LineDrawing(graph.shape, graph.points, graph.branch)
    return {
        "skeleton.png": lines.plain(),
        "bifurcations.png": lines.with_dots(graph.junctions),
        "tortuosity.png": lines.coloured(excess),
    }


def _orientation(found: Orientation, extent: np.ndarray) -> dict[str, bytes]:
    colours = np.zeros((*found.where.shape, 3), np.uint8)
    colours[found.where] = canvas.hues(found.directions / np.pi) * np.sqrt(found.weights)[:, None]
    panels = [
        plots.Polar(
            title,
            polar_curve(np.tile(found.histogram, turns)),
            turns,
            fit.outline() if fit else None,
        )
        for title, turns, fit in (
            ("Doubled", 1, found.ellipse),
            ("Mirrored", 2, found.mirrored_ellipse),
        )
    ]
    return {
        "orientation.jpg": Canvas(extent, colours).jpeg(),
        "polar.svg": plots.polar(panels).encode(),
    }


def _faz(zone: Zone, pixels: np.ndarray) -> bytes:
    reach = max(zone.ellipse.major, 16 * max(zone.spacing))
    low = np.maximum((zone.ellipse.centre - reach) // zone.spacing, 0).astype(int)
    high = np.minimum((zone.ellipse.centre + reach) // zone.spacing, pixels.shape).astype(int)
    picture = Canvas((high - low) * zone.spacing, pixels[low[0] : high[0], low[1] : high[1]])
    for line, colour in ((zone.ellipse.outline(), RED), (zone.hull, GREEN), (zone.outline, YELLOW)):
        picture.outline(line - low * zone.spacing, colour)
    return picture.jpeg()


def _etdrs(image: Canvas, zone: Zone, fields: Mapping[str, float | None], eye: str | None) -> bytes:
    picture, centre = image.copy(), zone.ellipse.centre
    for radius in regions.RADII_MM:
        picture.outline(centre + polar_curve(np.full(96, radius)), YELLOW)
    for diagonal in np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)]) / np.sqrt(2):
        picture.outline(centre + np.outer(regions.RADII_MM[::2], diagonal), YELLOW)
    letters = (
        {side: name[0].upper() for name, side in regions.horizontal_sides(eye).items()}
        if eye
        else {}
    )
    places = {"centre": (np.zeros(2), "")}
    for ring, radius in zip(regions.RINGS, (1.0, 2.25), strict=True):
        for side, way in zip(regions.SIDES, ((-1, 0), (1, 0), (0, -1), (0, 1)), strict=True):
            places[f"{ring}_{side}"] = (radius * np.array(way), letters.get(side, ""))
    for name, (offset, letter) in places.items():
        if (density := fields[name]) is not None:
            picture.label(centre + offset, f"{letter} {100 * density:.1f}".strip())
    return picture.jpeg()
