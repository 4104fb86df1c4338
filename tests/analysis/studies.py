"""Small studies whose masks are known."""

import csv

import numpy as np
from PIL import Image

from tests.biomarkers import shapes
from tests.io.samples import save

SIZE = 96


def eye(seed=0, size=SIZE):
    """A scan and its masks. Vessels are above 100, large ones above 220, and the FAZ is black."""
    faz = shapes.ellipse(size, 12 + seed % 5, 10)
    large = shapes.bar(size, 2 * size, 5, 30) & ~shapes.ellipse(size, 24, 24)
    vessels = (shapes.mesh(size, seed, grain=2) | large) & ~faz
    speckle = np.random.default_rng(seed).integers(0, 30, faz.shape)
    scan = np.select([faz, large, vessels], [0, 225 + speckle, 160 + speckle], 30 + speckle)
    return scan.astype(np.uint8), {"vessels": vessels, "large_vessels": large, "faz": faz}


def add_scan(folder, file, seed=0, masks=("vessels", "large_vessels", "faz")):
    """Writes `folder/scans/file`, and its masks into `folder/masks`."""
    scan, truth = eye(seed)
    for name in masks:
        save(folder / "masks" / f"{file.rpartition('.')[0]}_{name}.png", truth[name])
    return save(folder / "scans" / file, scan)


def table(path):
    """The rows of a CSV file, by their first cell."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        return {next(iter(row.values())): row for row in csv.DictReader(file)}


def pixels(path):
    with Image.open(path) as image:
        return np.array(image)
