"""usage: python -m benchmarks.retina_scores MODEL ROSSA_VAL SYNTHETIC

Prints the figures of `retina`'s model card that need no cross-validation, as means over the scans.
"""

import dataclasses
import sys
from collections.abc import Callable, Iterable

import numpy as np

from octaflow_jax import load_model, simulate_retina
from octaflow_jax.datasets import loading
from octaflow_jax.datasets.description import DataSet
from octaflow_jax.inference.model import Model
from octaflow_jax.launch.configs.retina import retina_base
from octaflow_jax.tasks.masks import to_masks
from octaflow_jax.tasks.overlap import overlap_scores
from octaflow_jax.tasks.retina import Retina
from octaflow_jax.tasks.segmentation import resized
from octaflow_jax.tasks.task import Arrays, Example

UNSEEN = 2_000_000_000
SHOWN = ("dice", "tolerant_dice", "cl_dice", "auc")
EXPORTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "gamma 0.6": lambda image: 255 * (image / 255) ** 0.6,
    "gamma 1.6": lambda image: 255 * (image / 255) ** 1.6,
    "half as bright": lambda image: image / 2,
    "960 pixels": lambda image: resized(image, (960, 960)).clip(0, 255),
    "160 pixels": lambda image: resized(image, (160, 160)).clip(0, 255),
    "mirrored": np.fliplr,
    "shifted": lambda image: np.roll(image, (1, 1), (0, 1)),
}


def predict(model: Model, image: np.ndarray, export: str = "") -> Arrays:
    """The maps of a scan that was exported in another way, back on its own pixels."""
    maps = model.predict_pixels(np.float32(EXPORTS[export](image) if export else image)).maps
    back = {"mirrored": np.fliplr, "shifted": lambda x: np.roll(x, (-1, -1), (0, 1))}
    return {k: back.get(export, lambda x: resized(x, image.shape))(v) for k, v in maps.items()}


def dice(a: np.ndarray, b: np.ndarray) -> float:
    return overlap_scores(a, b, np.ones_like(b))["dice"]


def show(title: str, values: Iterable[float]) -> None:
    x = np.array(list(values), float)
    print(f"{title}: {x.mean():.4f} ± {x.std():.4f}, median {np.median(x):.4f}, {len(x)} scans")


def labelled(
    model: Model, title: str, scans: list[Example], head: str, exports: Iterable[str]
) -> list[Arrays]:
    """Prints the scores of `head`, and returns the masks of the unchanged scans."""
    maps = [predict(model, scan["image"]) for scan in scans]
    plain = [to_masks(each) for each in maps]
    reports = [Retina().report(*pair) for pair in zip(maps, scans, strict=True)]
    for name in SHOWN:
        show(f"{title}, {name}", (report[name] for report in reports))
    for export in exports:
        masks = [to_masks(predict(model, scan["image"], export)) for scan in scans]
        show(
            f"{title}, {export}",
            (dice(m[head], s[head]) for m, s in zip(masks, scans, strict=True)),
        )
        show(
            "  all vessels, against those of the unchanged scan",
            (dice(a["vessels"], b["vessels"]) for a, b in zip(masks, plain, strict=True)),
        )
    return plain


def main(name: str, rossa: str, synthetic: str) -> None:
    model = load_model(name)

    def masks(image: np.ndarray) -> Arrays:
        return to_masks(predict(model, image))

    real = DataSet("masks", rossa, label="large_vessels", validation=0, in_memory=True)
    scans = list(loading.load(real).train)
    plain = labelled(model, "ROSSA", scans, "large_vessels", EXPORTS)
    show("ROSSA, with a FAZ", (each["faz"].any() for each in plain))
    show("Their corners, with a FAZ", (masks(s["image"][:120, :120])["faz"].any() for s in scans))

    drawn = retina_base().data["synthetic"]
    drawn = dataclasses.replace(drawn, path=synthetic, faz_from_gap=False, in_memory=True)
    labelled(model, "Kreitner", list(loading.load(drawn).test), "vessels", ("shifted", "mirrored"))

    generated = [simulate_retina(UNSEEN + i) for i in range(48)]
    found = [masks(scan.octa) for scan in generated]
    for head in Retina().heads:
        pairs = zip(found, generated, strict=True)
        show(f"Generated, {head}", (dice(m[head], getattr(s, head)) for m, s in pairs))
    off = (simulate_retina(UNSEEN + 48 + i, fovea=False) for i in range(120))
    show("Generated off the fovea, with a FAZ", (masks(scan.octa)["faz"].any() for scan in off))


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
