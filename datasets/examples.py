"""Reads or generates one example, in the compact form in which it is kept."""

import dataclasses
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from octaflow_jax import io
from octaflow_jax.datasets.description import DataSet
from octaflow_jax.datasets.folders import Entry
from octaflow_jax.errors import InputError
from octaflow_jax.io.raster import size_text

Example = dict[str, Any]

WIDEN = 257  # From 8 bits to 16: 255 × 257 = 65535.
MASKS = ("vessels", "large_vessels", "faz", "arteries", "veins", "thick", "thin")
FULLEST_MASK = 0.85


@dataclasses.dataclass(frozen=True)
class Checked:
    """An example, or what is wrong with its files."""

    hash: str  # "" if the scan itself is unreadable
    problems: list[str]
    example: Example


def make(dataset: DataSet, entry: Entry) -> Checked:
    """The example: `image` as uint8 or uint16, `valid` unless all pixels are, and its labels."""
    checked = _generate(dataset, entry) if dataset.synthetic else _read(dataset, entry)
    example = checked.example
    if dataset.kind == "simulated_odt" and example:
        from octaflow_jax.simulation.deband import simulate_odt

        example["odt"] = simulate_odt(_grey(example["image"]), example["odt"], example.get("valid"))
    if dataset.faz_from_gap and "vessels" in example and "faz" not in example:
        from octaflow_jax.datasets.central_gap import central_gap

        example["faz"] = central_gap(example["vessels"])
    if example:
        example.update(name=entry.name, hash=checked.hash)
    return checked


def check(dataset: DataSet, entry: Entry) -> Checked:
    """Reads an example's files, and keeps only the verdict."""
    return dataclasses.replace(_read(dataset, entry), example={})


def expand(example: Example) -> Example:
    """An example as tasks take it: `image` as float32 in 0..255, and always with `valid`."""
    image = _grey(example["image"])
    return {"valid": np.ones(image.shape, bool), **example, "image": image}


def _grey(image: np.ndarray) -> np.ndarray:
    return image.astype(np.float32) if image.dtype == np.uint8 else image / np.float32(WIDEN)


def _generate(dataset: DataSet, entry: Entry) -> Checked:
    simulate: Callable[..., Any]
    if dataset.kind == "synthetic_cortex":
        from octaflow_jax.simulation.cortex import simulate_pair as simulate
    else:
        from octaflow_jax.simulation.retina import simulate_retina as simulate
    options, known = dict(dataset.options), list(inspect.signature(simulate).parameters)[1:]
    if unknown := sorted(options.keys() - known):
        raise InputError(f"{dataset.kind} has no option {unknown[0]}; it has {', '.join(known)}")
    scan = simulate(entry.seed, **options)
    labels = {name: getattr(scan, name) for name in ("odt", "speed", *MASKS) if hasattr(scan, name)}
    return Checked(io.content_hash(scan.octa), [], {"image": scan.octa, **labels})


def _read(dataset: DataSet, entry: Entry) -> Checked:
    """Tries every file, so that one fault does not hide another."""
    problems, scan = [], None
    labels: dict[str, np.ndarray] = {}
    try:
        options = io.ReadOptions(dataset.bit_depth, dataset.crop, dataset.ignore)
        scan = io.read_scan(entry.files["image"], options)
        if scan.blank:
            problems.append(f"{entry}: is blank")
    except InputError as error:
        problems.append(str(error))
    valid = []
    for role in sorted(entry.files.keys() - {"image"}, key=lambda role: (role == "label", role)):
        try:
            labels |= _read_label(dataset, role, entry, scan.shape if scan else None)
        except InputError as error:
            problems.append(str(error))
        if "valid" in labels:
            valid.append(labels.pop("valid"))
    digest = io.content_hash(scan.pixels) if scan else ""
    if problems or not scan:
        return Checked(digest, problems, {})

    example = {name: np.ascontiguousarray(x[scan.region.slices]) for name, x in labels.items()}
    valid = [mask[scan.region.slices] for mask in valid]
    if scan.valid is not None:
        valid.append(scan.valid)
    if valid:
        example["valid"] = np.logical_and.reduce(valid)
        if not example["valid"].any():
            return Checked(digest, [f"{entry}: has no valid pixel"], {})
    if "thick" in example and "thin" in example:
        example.setdefault("vessels", example["thick"] | example["thin"])
    example["image"] = scan.pixels.astype(np.uint8)
    if not np.array_equal(example["image"], scan.pixels):
        example["image"] = np.rint(scan.pixels * WIDEN).astype(np.uint16)
    return Checked(digest, [], example)


def _read_label(
    dataset: DataSet, role: str, entry: Entry, shape: tuple[int, int] | None
) -> dict[str, np.ndarray]:
    file = entry.files[role]
    if role in ("odt", "speed"):
        values = io.read_odt(file)
        if shape and values.shape != shape:
            raise InputError(
                f"{file}: is {size_text(values.shape)} but its scan is {size_text(shape)} "
                "(height × width); a pair must have equal sizes"
            )
        if role == "odt" and values.min() == values.max():
            raise InputError(f"{file}: is empty (every value is {values.max()})")
        return {role: values if role == "odt" else values / np.float32(1000)}
    if role == "valid":
        return {role: io.read_mask(file, shape, sparse=False)}
    name = dataset.label if role == "label" else role
    if name == "artery_vein":
        masks = io.read_classes(file, {"arteries": dataset.artery, "veins": dataset.vein}, shape)
        other = masks.pop("other")
        if other.any() and not all(mask.any() for mask in masks.values()):
            raise InputError(
                f"{file}: lacks the value of --artery {dataset.artery} or --vein {dataset.vein}, "
                "but holds others"
            )
        return {**masks, "valid": ~other}
    mask = io.read_mask(file, shape, lines=name == "thin")
    if mask.mean() > FULLEST_MASK:
        raise InputError(
            f"{file}: marks {mask.mean():.0%} of the scan; invert it, if it is dark on white"
        )
    return {name: mask}
