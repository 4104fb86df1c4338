"""Synthetic en face angiograms of the macula, with their true masks."""

import dataclasses

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from octaflow_jax.errors import InputError
from octaflow_jax.simulation import retina_anatomy as anatomy
from octaflow_jax.simulation.noise import grain, smooth_field
from octaflow_jax.simulation.retina_imaging import acquire

LAYERS = ("superficial", "deep", "inner")
"""The slabs that can be projected; "inner" is the other two together."""

_LARGE_MM = 0.02  # The least diameter of a large vessel.
_FINER = 3  # Vessels are drawn on a grid this many times finer than the scan's.


@dataclasses.dataclass(frozen=True)
class RetinalScan:
    """A uint8 angiogram and boolean masks of its size.

    Attributes:
        octa: The scan.
        vessels: All vessels, capillaries included, at the width that a scan shows.
        large_vessels: The arterioles and venules; on a deep scan, their projections if it has any.
        faz: The foveal avascular zone; empty where the scan lies away from the fovea.
        arteries: The large vessels that are arterioles. At a crossing, they lie on top.
        veins: The other large vessels.
        field_mm: The side of the scan.
        layer: The slab, one of `LAYERS`.
    """

    octa: np.ndarray
    vessels: np.ndarray
    large_vessels: np.ndarray
    faz: np.ndarray
    arteries: np.ndarray
    veins: np.ndarray
    field_mm: float
    layer: str


@dataclasses.dataclass(frozen=True)
class _Canvas:
    """Draws shapes given in millimetres as the share of each pixel that they cover."""

    field: anatomy.Field
    size: int

    def _coordinates(self, points: np.ndarray) -> list[list[float]]:
        pixels = ((points - self.field.centre) / self.field.side + 0.5 + 0.5j) * self.size * _FINER
        return np.ascontiguousarray(pixels).view(float).tolist()

    def _reduced(self, image: Image.Image) -> np.ndarray:
        return np.asarray(image.reduce(_FINER), np.float32) / 255

    def lines(
        self, paths: np.ndarray, widths: np.ndarray | float, levels: np.ndarray | float = 1.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """The coverage of paths [N, points], and the same weighted by their brightness."""
        image = Image.new("L", (self.size * _FINER,) * 2)
        draw = ImageDraw.Draw(image)
        pixels = np.broadcast_to(widths, len(paths)) * self.size * _FINER / self.field.side
        greys = np.clip(np.broadcast_to(levels, len(paths)) * 255, 1, 255).astype(int).tolist()
        for path, width, grey in zip(self._coordinates(paths), pixels.tolist(), greys, strict=True):
            draw.line(path, grey, round(width))
            if width > 6:
                x, y, radius = path[0], path[1], width / 2 - 0.5
                draw.ellipse((x - radius, y - radius, x + radius, y + radius), grey)
        return self._reduced(image.point([0] + [255] * 255)), self._reduced(image)

    def polygon(self, outline: np.ndarray) -> np.ndarray:
        image = Image.new("L", (self.size * _FINER,) * 2)
        ImageDraw.Draw(image).polygon(self._coordinates(outline[None])[0], 255)
        return self._reduced(image)

    def sample(self, values: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The pixels of `values` nearest to `points`."""
        at = ((points - self.field.centre) / self.field.side + 0.5 + 0.5j) * self.size
        rows, columns = (np.clip(x, 0, self.size - 1).astype(int) for x in (at.imag, at.real))
        return values[rows, columns]


def simulate_retina(
    seed: int,
    size: int = 304,
    field_mm: float | None = None,
    layer: str | None = None,
    fovea: bool | None = None,
) -> RetinalScan:
    """One macular scan. Anatomy, disease, device and signal quality all vary with the seed.

    Args:
        seed: The same seed and arguments give the same scan.
        size: The side in pixels.
        field_mm: The side in millimetres, 2 to 8. By default mostly 3 or 6.
        layer: One of `LAYERS`; by default any.
        fovea: Whether the scan is aimed at the fovea; by default nine in ten are.
    """
    rng = np.random.default_rng(seed)
    drawn = rng.choice([3.0, 4.5, 6.0], p=[0.62, 0.1, 0.28]), rng.choice(LAYERS), rng.random() < 0.9
    field_mm = float(drawn[0] if field_mm is None else field_mm)
    layer = str(drawn[1] if layer is None else layer)
    if layer not in LAYERS:
        raise InputError(f"no layer {layer!r}; choose from {', '.join(LAYERS)}")
    if not 2 <= field_mm <= 8 or size < 32:
        raise InputError(f"a scan is 2 to 8 mm and 32 pixels or more, not {field_mm} and {size}")
    faz = anatomy.random_faz(rng)
    if drawn[2] if fovea is None else fovea:
        centre = complex(*rng.normal(0, rng.choice([0.02, 0.02, 0.07]) * field_mm, 2))
    else:
        direction = np.exp(2j * np.pi * rng.random())
        clear = field_mm / 2 + faz.radii.max() + 0.2
        centre = direction * clear / max(abs(direction.real), abs(direction.imag))
    canvas = _Canvas(anatomy.Field(centre, field_mm), size)
    signal, masks = _project(rng, canvas, faz, layer)
    octa, masks = acquire(rng, signal, masks, deep=layer == "deep")
    return RetinalScan(octa, **masks, field_mm=field_mm, layer=layer)


def _project(
    rng: np.random.Generator, canvas: _Canvas, faz: anatomy.Faz, layer: str
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The flow signal of a slab, about 0…1 and free of noise, and its masks."""
    pixel = canvas.field.side / canvas.size
    thinnest = max(rng.uniform(0.012, 0.018), 1.05 * pixel)
    trees = anatomy.grow_trees(rng, canvas.field, faz)
    trees = trees[np.argsort(trees["diameter"])]
    paths, diameters = np.stack([trees["start"], trees["end"]], 1), trees["diameter"]
    widths = np.maximum(diameters + rng.uniform(0, 0.8) * pixel, thinnest)
    large = diameters > _LARGE_MM
    level = rng.uniform(0.3, 0.75)  # A capillary's brightness beside the largest vessels'.
    levels = np.interp(diameters, [0.009, 0.022, 0.05], [level, 0.5 + 0.5 * level, 1])
    tree_cover, tree_signal = canvas.lines(paths, widths, levels)
    artery, vein = (
        canvas.lines(paths[kind], np.maximum(widths[kind], 2 * pixel))[0]
        for kind in (large & trees["artery"], large & ~trees["artery"])
    )
    zone = canvas.polygon(faz.outline)

    # Capillaries keep away from arterioles, which is how graders tell those from venules.
    perfused = 1 - np.clip(3 * ndimage.gaussian_filter(artery, 0.025 / pixel), 0, 1) * (
        layer != "deep"
    )
    if rng.random() < 0.3:
        patches = smooth_field(rng, zone.shape, rng.uniform(0.2, 0.5) / pixel)
        perfused = perfused * np.clip(3 * (rng.uniform(0.8, 1.8) - patches), 0, 1)
    cover, signal = _capillaries(rng, canvas, faz, layer, perfused, thinnest)
    haze = ndimage.gaussian_filter(signal, 0.03 / pixel)
    haze *= np.exp(0.3 * grain(rng, zone.shape, 1, 1))
    signal = level * (signal + rng.uniform(0, 1.8) * haze * (1 - cover))

    if layer == "deep" and rng.random() < 0.65:  # Projections are removed and may leave shadows.
        shadow = np.maximum(artery, vein) * tree_signal**3 * rng.choice([0, 0.9])
        signal, cover = signal * (1 - shadow), cover * (shadow < 0.6)
        artery = vein = np.zeros_like(artery)
    else:
        if layer == "deep":
            tree_cover = np.minimum(tree_cover, np.maximum(artery, vein))
            tree_signal = np.minimum(tree_signal, tree_cover) * rng.uniform(0.5 + level / 2, 1)
        signal = signal * (1 - tree_cover) + tree_signal * (1 - rng.uniform(0, 0.15) * artery)
        cover = np.maximum(cover, tree_cover)
    cover = cover * (zone < 1)
    arteries = artery > 0.5
    veins = (vein > 0.5) & ~arteries
    vessels = (cover > 0.5) | arteries | veins
    masks = {"arteries": arteries, "veins": veins, "large_vessels": arteries | veins}
    return signal, masks | {"vessels": vessels, "faz": (zone > 0.5) & ~vessels}


def _capillaries(
    rng: np.random.Generator,
    canvas: _Canvas,
    faz: anatomy.Faz,
    layer: str,
    perfused: np.ndarray,
    width: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The coverage and signal of a slab's capillaries, each kept with the chance `perfused`."""
    spacing = rng.uniform(0.8, 1.15) * (canvas.field.side / 3) ** 0.5
    plexuses = {
        "superficial": [(0.075, 0.85)],
        "deep": [(0.1, 0.7), (0.1, 0.7)],
        "inner": [(0.1, 0.85), (0.115, 0.7)],
    }[layer]
    # A plexus ends either in a terminal ring, or by fading out across the outline.
    fading = rng.random() < (0.7 if layer == "deep" else 0.25)
    blur = rng.uniform(0.04, 0.2 if layer == "deep" else 0.1)
    hole = anatomy.Faz(faz.radii * (1 - 1.5 * blur)) if fading else faz
    paths = np.concatenate(
        [anatomy.capillary_mesh(rng, canvas.field, hole, spacing * s, kept) for s, kept in plexuses]
    )
    middle = paths[:, 1]
    beyond = np.abs(middle) - faz.radius(np.angle(middle))
    near = np.exp(-np.maximum(beyond, 0) / rng.uniform(0.05, 0.4))
    chance = canvas.sample(perfused, middle) * (1 - rng.uniform(0, 0.5) * near)
    levels = rng.lognormal(-0.3, rng.uniform(0.1, 0.3), len(paths))
    levels *= 1 - rng.uniform(0, 0.5) * near
    if fading:
        levels *= np.clip(0.6 + 0.35 * beyond / (blur * faz.radii.mean()), 0.05, 1)
    keep = rng.random(len(paths)) < chance
    paths, levels = paths[keep], levels[keep]
    if not fading:
        outline = np.append(faz.outline, faz.outline[0])
        ring = np.stack([outline[i : i + 4] for i in range(0, len(faz.outline), 3)])
        ring = ring[rng.random(len(ring)) < rng.uniform(0.7, 1.1)]
        paths = np.concatenate([paths, ring])
        levels = np.concatenate([levels, rng.uniform(0.7, 1.1, len(ring)) * rng.uniform(0.5, 1)])
    order = np.argsort(levels)
    cover, signal = canvas.lines(paths[order], width, levels[order] / 1.3)
    return cover, 1.3 * signal
