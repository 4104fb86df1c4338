"""Folders of synthetic scans and of simulated ODT: what `octaflow simulate` does."""

import dataclasses
import functools
import json
import pathlib
from typing import Any, Literal

import numpy as np
import tqdm

from octaflow_jax import io
from octaflow_jax.datasets import examples
from octaflow_jax.datasets.description import DataSet
from octaflow_jax.datasets.folders import Entry
from octaflow_jax.datasets.loading import list_entries
from octaflow_jax.errors import InputError
from octaflow_jax.io.paths import resolved
from octaflow_jax.parallel import parallel_map

RECORD = "simulation.json"
RECORD_VERSION = 1


@dataclasses.dataclass(frozen=True)
class Simulation:
    """The names of the scans that were written, and what was wrong with any others."""

    names: list[str]
    problems: list[str]


def simulate(
    out: io.PathLike,
    kind: Literal["cortex", "retina"] = "cortex",
    count: int = 8,
    seed: int = 0,
    **options: Any,
) -> Simulation:
    """Writes synthetic scans with their truth, laid out as `train` and `evaluate` read them.

    Args:
        out: A folder with no images in it, or one that the same settings have filled before.
        kind: `cortex` writes octa/, odt/, speed/ and vessels/; `retina` writes image/ and a folder
            for each mask.
        count: The number of scans.
        seed: Sets with different seeds share no scan.
        **options: For `simulate_pair` or `simulate_retina`.
    """
    if kind not in ("cortex", "retina"):
        raise InputError(f"kind is {kind!r}; choose from cortex, retina")
    dataset = DataSet(
        "synthetic_cortex" if kind == "cortex" else "synthetic_retina",
        count=count,
        seed=seed,
        options=tuple(options.items()),
    )
    entries, _ = list_entries(dataset)
    examples.make(dataset, entries[0])  # Wrong options fail here, before anything is written.
    return _fill(io.as_path(out), dataset, entries, {"kind": kind, "seed": seed, **options})


def deband(
    data: io.PathLike, out: io.PathLike, reading: io.ReadOptions | None = None
) -> Simulation:
    """Copies a folder of pairs with each ODT image replaced by its `simulate_odt`.

    Args:
        data: Has octa/ and odt/. A pair that cannot be read stops no other.
        out: A folder outside `data`, with no images in it or filled from `data` before.
        reading: How the OCTA files are read.
    """
    source, target = resolved(data), resolved(out)
    if source.parts == target.parts[: len(source.parts)]:
        raise InputError(f"{out}: lies in {data}, where it would be taken for more real pairs")
    settings = dataclasses.asdict(reading or io.ReadOptions())
    dataset = DataSet("simulated_odt", str(data), **settings)
    entries, problems = list_entries(dataset)
    paired = [entry for entry in entries if "odt" in entry.files]
    result = _fill(io.as_path(out), dataset, paired, {"kind": dataset.kind, "data": source})
    return Simulation(result.names, problems + result.problems)


def _fill(
    out: pathlib.Path, dataset: DataSet, entries: list[Entry], settings: dict[str, Any]
) -> Simulation:
    record = json.loads(json.dumps({"version": RECORD_VERSION, **settings}, default=str))
    if out.exists() and not out.is_dir():
        raise InputError(f"{out}: is a file; the output must be a folder")
    if out.exists() and io.list_images(out):
        remedy = "use a new folder"
        if io.read_stored(out / RECORD, RECORD_VERSION, key="version", remedy=remedy) != record:
            raise InputError(f"{out}: holds images from other settings or sources; {remedy}")
    io.write_json(out / RECORD, record)
    results = parallel_map(functools.partial(_write, out, dataset), entries)
    faults = list(tqdm.tqdm(results, total=len(entries), unit="scan", disable=None))
    names = [entry.name for entry, found in zip(entries, faults, strict=True) if not found]
    return Simulation(names, [problem for found in faults for problem in found])


def _write(out: pathlib.Path, dataset: DataSet, entry: Entry) -> list[str]:
    """Makes one scan and writes each of its maps. Returns what is wrong with its files."""
    checked = examples.make(dataset, entry)
    maps = {name: x for name, x in checked.example.items() if isinstance(x, np.ndarray)}
    if "speed" in maps:
        maps["speed"] = np.rint(maps["speed"] * 1000).astype(np.uint16)
    if "odt" in maps:
        maps["octa"] = maps.pop("image")
    for folder, image in maps.items():
        io.write_png(out / folder / f"{entry.name}.png", image)
    return checked.problems
