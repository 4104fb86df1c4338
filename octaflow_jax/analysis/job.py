"""One scan's work after segmentation: its masks, measures, flags, pictures and record."""

import dataclasses
import pathlib
import re
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from octaflow_jax import __version__, heap, io
from octaflow_jax.analysis import mask_files, pictures, records
from octaflow_jax.analysis.geometry import Geometry
from octaflow_jax.biomarkers import quality
from octaflow_jax.biomarkers.measures import Measurement, measure
from octaflow_jax.io.paths import naming
from octaflow_jax.io.raster import size_text


@dataclasses.dataclass(frozen=True)
class Job:
    """All that a worker needs.

    Attributes:
        out: The output folder.
        name: The stem of the scan's results.
        scan: The scan.
        geometry: Its scale and eye.
        masks: Its masks, by name.
        grid_um: The side of the cells that skeletons are measured on.
        draw: Whether to draw its pictures.
        frame: The whole image, if the scan is a part of it and the rest may be shown.
        hashes: `Record.scan` and `Record.inputs`.
    """

    out: pathlib.Path
    name: str
    scan: io.Scan
    geometry: Geometry
    masks: dict[str, mask_files.Mask]
    grid_um: float
    draw: bool
    frame: np.ndarray | None
    hashes: tuple[str, str]


def warm_up() -> None:
    """Readies a worker, which imports this module and its libraries in order to call it."""
    heap.keep_working_memory()


def finish(job: Job) -> None:
    scan, geometry = job.scan, job.geometry
    masks = {name: mask.pixels for name, mask in job.masks.items()}
    with naming(scan.path):
        found = measure(
            masks, geometry.spacing_mm, geometry.eye, valid=scan.valid, grid_um=job.grid_um
        )
    paths = mask_files.output_paths(job.out, job.name)
    for name, mask in job.masks.items():
        mask_files.write(paths[name], scan, mask)
    drawn = None
    if job.draw:
        files = pictures.draw(scan, job.frame, masks, found, geometry, job.grid_um)
        for picture, content in files.items():
            io.write_bytes(pictures.path(job.out, job.name, picture), content)
        drawn = list(files)

    sizes = {size_text(mask.resampled_to) for mask in job.masks.values() if mask.resampled_to}
    row = {
        "flags": " ".join(_flags(job, found)),
        **geometry.cells,
        **found.values,
        "missing": _by_value(found.missing),
        "region": str(scan.region) if scan.cropped else "",
        "segmented_at": " ".join(sorted(sizes)),
        "model": _by_value({name: mask.source for name, mask in job.masks.items()}, brief=True),
        "version": __version__,
    }
    row = {k: float(f"{v:.7g}") if isinstance(v, float) else v for k, v in row.items()}
    masks_hash = records.hash_masks(job.out, job.name)
    record = records.Record(*job.hashes, masks_hash, row, found.missing, drawn)
    records.write_record(job.out, job.name, record)


def _flags(job: Job, found: Measurement) -> list[str]:
    scan, spacing = job.scan, job.geometry.spacing_mm
    valid = np.ones(scan.pixels.shape, bool) if scan.valid is None else scan.valid
    flags = quality.image_flags(scan.pixels, valid, max(spacing) if spacing else None)
    if re.search("locali[sz]er", scan.path.name, re.IGNORECASE):
        flags.append("not_angiogram")
    if "faz" in job.masks:
        flags += quality.faz_flags(job.masks["faz"].pixels, found.zone)
    flags += ["metadata_conflict"] * job.geometry.conflict
    return [flag for flag in quality.FLAGS if flag in flags]


def _by_value(texts: Mapping[str, str], brief: bool = False) -> str:
    """Each text with the names that have it; with `brief`, a text that all have stands alone."""
    names = defaultdict(list)
    for name, text in texts.items():
        names[text].append(name)
    if brief and len(names) == 1:
        return next(iter(names))
    return "; ".join(f"{text}: {' '.join(group)}" for text, group in names.items())
