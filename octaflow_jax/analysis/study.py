"""Scans in; masks, biomarkers and a report out: what `octaflow analyze` does."""

import collections
import dataclasses
import os
import pathlib
from collections.abc import Iterable, Sequence

import tqdm

from octaflow_jax import __version__, io
from octaflow_jax.analysis import anonymity, geometry, mask_files, pictures, records, results
from octaflow_jax.analysis.batch import Batch, started_workers
from octaflow_jax.analysis.given_masks import GivenMasks
from octaflow_jax.analysis.manifest import Manifest, read_manifest
from octaflow_jax.analysis.segmenter import Segmenter
from octaflow_jax.biomarkers import columns, quality, scale
from octaflow_jax.biomarkers.grid import GRID_UM, check_grid
from octaflow_jax.errors import InputError
from octaflow_jax.parallel import cores


@dataclasses.dataclass(frozen=True)
class Study:
    """What a run of `analyze` came to.

    Attributes:
        table: `metrics.csv`, with a row for every scan.
        report: `report.html`, if it was written.
        key: The table from codes to files, if the study is anonymous.
        scans: The number of scans, with those that failed.
        reused: How many of them were up to date already.
        failures: By file, why it could not be measured.
        notes: What the user should know, such as how to get the measures that are empty.
    """

    table: pathlib.Path
    report: pathlib.Path | None
    key: pathlib.Path | None
    scans: int
    reused: int
    failures: dict[pathlib.Path, str]
    notes: list[str]


def analyze(
    scans: io.PathLike | Iterable[io.PathLike],
    out: io.PathLike,
    *,
    field_mm: geometry.Field | None = None,
    eye: str | None = None,
    manifest: io.PathLike | None = None,
    masks: io.PathLike | None = None,
    models: io.PathLike | Sequence[io.PathLike] = (),
    report: bool = True,
    anonymous: bool = False,
    key: io.PathLike | None = None,
    reading: io.ReadOptions | None = None,
    reference_axial_length_mm: float = scale.REFERENCE_AXIAL_LENGTH_MM,
    grid_um: float = GRID_UM,
    workers: int | None = None,
) -> Study:
    """Segments and measures retinal scans. One that fails costs its own row only.

    A rerun into the same folder does only what is new or changed. It keeps, and measures, any
    mask that has been edited there.

    Args:
        scans: Files, or folders that are searched at any depth.
        out: The folder for the results.
        field_mm: The width, or width and height, of scans whose file and row state no scale.
        eye: The eye of scans whose file and row state none.
        manifest: A CSV or Excel table with `file`, and any of `field_mm`, `eye` and
            `axial_length_mm`. Its other columns pass through.
        masks: A folder of masks to measure instead of segmenting.
        models: Each replaces the bundled model for the masks that it makes. With `masks`, they
            make those that are not given.
        report: Whether to draw the pictures and write `report.html`.
        anonymous: Whether to put random codes in place of the scans' names.
        key: Where the key to the codes is kept; by default `<out>_key.csv`, beside `out`.
        reading: How the files are read.
        reference_axial_length_mm: The axial length that the device's scale assumes.
        grid_um: The side of the cells that skeletons are measured on.
        workers: The most cores to measure on; all by default.
    """
    out = io.as_path(out)
    flagged = geometry.Stated(
        geometry.parse_field(field_mm, "--field_mm"), eye=io.parse_eye(eye or "")
    )
    scale.check_axial_length(reference_axial_length_mm)
    check_grid(grid_um)
    if key and not anonymous:
        raise InputError("--key is the key of an anonymous study; add --anonymous")
    files = io.find_scans(scans, out)
    given = None if masks is None else GivenMasks(masks, files)
    if given and not (files := [file for file in files if file.path not in given]):
        raise InputError("only masks were found; give the scans that they belong to")
    listing = Manifest() if manifest is None else read_manifest(manifest, files)
    earlier = records.read_description(out)
    anonymity.check_folder(out, bool(earlier and earlier.get("anonymous")), anonymous)
    results.check_folder(out, bool(earlier), manifest)
    key = anonymity.key_path(out, key, is_rerun=bool(earlier)) if anonymous else None
    models = [models] if isinstance(models, str | os.PathLike) else models

    with started_workers(len(files), workers or cores()) as started:
        segmenter = Segmenter(models, with_bundled=not given)
        names, private = {file.name: file.name for file in files}, []
        if key:
            private = anonymity.private_columns(listing, files)
            names = anonymity.assign_codes(key, files, listing, private)
            files.sort(key=lambda file: names[file.name])  # Their own order follows the names.
        batch = Batch(
            out=out,
            names=names,
            manifest=listing,
            flagged=flagged,
            given=given,
            segmenter=segmenter,
            reading=reading or io.ReadOptions(),
            reference_mm=reference_axial_length_mm,
            grid_um=grid_um,
            report=report,
            anonymous=anonymous,
        )
        _open_folder(batch)
        progress = tqdm.tqdm(batch.run(files, started), total=len(files), unit="scan", disable=None)
        outcomes = dict(zip(files, progress, strict=True))

    entries = [_entry(batch, file, outcome.error, manifest) for file, outcome in outcomes.items()]
    table = results.Results(out, entries, [name for name in listing.extras if name not in private])
    headings, counts = table.survey()
    table.write_table(headings)
    notes = _notes(batch, counts, private)
    if report:
        models_used = [f"Model {name}. {note}" for name, note in segmenter.notes.items()]
        table.write_report(headings, notes + models_used)
    page = out / results.REPORT if report else None
    reused = sum(outcome.reused for outcome in outcomes.values())
    failures = {file.path: outcome.error for file, outcome in outcomes.items() if outcome.error}
    return Study(out / results.TABLE, page, key, len(files), reused, failures, notes)


def _open_folder(batch: Batch) -> None:
    """Records the settings, and takes away a report that the run is about to make untrue."""
    if records.read_description(batch.out):
        (batch.out / results.REPORT).unlink(missing_ok=True)
    description = {
        "version": __version__,
        "anonymous": batch.anonymous,
        "models": batch.segmenter.sources,
        "grid_um": batch.grid_um,
        "reference_axial_length_mm": batch.reference_mm,
    }
    records.write_description(batch.out, description)
    masks = (f"{mask_files.FOLDER}/*_{mask}.png" for mask in columns.MASKS)
    io.mark_output(
        batch.out, *masks, *(f"{pictures.FOLDER}/*_{name}" for name in pictures.CAPTIONS)
    )


def _entry(
    batch: Batch, file: io.ScanFile, error: str, manifest: io.PathLike | None
) -> results.Entry:
    name = batch.names[file.name]
    if error and batch.anonymous:
        masks = batch.given.paths(file) if batch.given else []
        paths = filter(None, [batch.out, manifest, batch.reading.ignore, *masks])
        error = anonymity.scrub(error, file, name, paths)
    return results.Entry(name, error or results.OK, batch.manifest.cells(file.name))


def _notes(batch: Batch, counts: collections.Counter[str], private: Sequence[str]) -> list[str]:
    listing = batch.manifest
    unlisted = len(batch.names) - len(listing.rows) if listing.rows else 0
    oblong = counts["oblong"] * (len(batch.flagged.field_mm) == 1)
    counted = {
        "no scale, so lengths, areas and counts are empty: give --field_mm, or a manifest with "
        "a field_mm column": counts[columns.NO_SCALE],
        "no known eye, so nasal and temporal fields are empty: give --eye, or a manifest with an "
        "eye column": counts[columns.NO_EYE],
        "an oblong field, of which one number is the width: give WIDTHxHEIGHT if the pixels are "
        "not square": oblong,
        "no row in the manifest": unlisted,
        "an edited mask, which was kept and measured": counts["edited"],
        **{f"the flag {flag}": counts[flag] for flag in quality.FLAGS},
    }
    total = len(batch.names)
    notes = [f"{count} of {total} scans: {text}." for text, count in counted.items() if count]
    if listing.unused:
        notes.append(f"Rows of the manifest that name no scan: {listing.unused}.")
    if private:
        notes.append(f"Columns that may identify a patient are in the key: {', '.join(private)}.")
    return notes
