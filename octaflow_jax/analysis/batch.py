"""Takes each scan from its file to its record, on all cores, skipping those that are up to date."""

import contextlib
import dataclasses
import errno
import pathlib
from collections.abc import Iterator, Mapping, Sequence
from concurrent import futures

import numpy as np

from octaflow_jax import __version__, io, turns
from octaflow_jax.analysis import geometry, job, mask_files, pictures, records
from octaflow_jax.analysis.given_masks import GivenMasks
from octaflow_jax.analysis.manifest import Manifest
from octaflow_jax.analysis.segmenter import Segmenter
from octaflow_jax.errors import InputError
from octaflow_jax.parallel import ordered_map, process_pool

SCANS_PER_WORKER = 12
"""Fewer do not repay the start of a process."""


@dataclasses.dataclass(frozen=True)
class Workers:
    """The processes that measure; none for a small study."""

    count: int = 0
    pool: futures.Executor | None = None


@contextlib.contextmanager
def started_workers(scans: int, cores: int) -> Iterator[Workers]:
    """They import their libraries at once, on the cores that are idle while a model loads."""
    job.warm_up()
    count = min(cores, scans // SCANS_PER_WORKER)
    if count < 2:
        yield Workers()
        return
    with process_pool(count) as pool:
        for _ in range(count):
            pool.submit(job.warm_up)
        yield Workers(count, pool)


@dataclasses.dataclass(frozen=True)
class Outcome:
    """Why a scan failed, if it did, and whether its earlier results were kept."""

    error: str = ""
    reused: bool = False


@dataclasses.dataclass(frozen=True)
class Batch:
    """The settings of a run. `names` holds the stem of each scan's results, by its own name."""

    out: pathlib.Path
    names: Mapping[str, str]
    manifest: Manifest
    flagged: geometry.Stated
    given: GivenMasks | None
    segmenter: Segmenter
    reading: io.ReadOptions
    reference_mm: float
    grid_um: float
    report: bool
    anonymous: bool

    def run(self, files: Sequence[io.ScanFile], workers: Workers) -> Iterator[Outcome]:
        """Threads read and segment, and each then waits for a process to measure its scan."""
        reader = turns.ScanReader(self.reading)
        settings = records.hash_values(
            (__version__, self.segmenter.sources, self.given is None, self.flagged),
            (self.reference_mm, self.grid_um, self.reading.bit_depth, self.reading.crop),
            records.hash_files([io.as_path(self.reading.ignore)] if self.reading.ignore else []),
        )

        def attempt(file: io.ScanFile) -> Outcome:
            try:
                return self._process(file, settings, reader, workers.pool)
            except InputError as error:
                return Outcome(str(error))
            except futures.BrokenExecutor as error:
                raise OSError("a worker was killed; rerun, with fewer --workers") from error
            except OSError as error:  # A full or locked disk would fail every scan.
                if getattr(error.__cause__ or error, "errno", 0) != errno.ENAMETOOLONG:
                    raise
                return Outcome(f"{file.path}: its name is too long to name its masks by")
            except Exception as error:
                return Outcome(f"{file.path}: could not be measured ({error!r})")

        return ordered_map(attempt, files, max(2 * workers.count + self.segmenter.devices, 1))

    def _process(
        self,
        file: io.ScanFile,
        settings: str,
        reader: turns.ScanReader,
        pool: futures.Executor | None,
    ) -> Outcome:
        name, listed = self.names[file.name], self.manifest.stated(file.name)
        given = self.given.of(file, name) if self.given else {}
        if self.given and not given and not self.segmenter.sources:
            raise InputError(
                f"{file.path}: has no masks in {self.given.folder}; "
                "add --model retina to segment it"
            )
        scan_hash = records.hash_files([file.path])
        inputs = records.hash_values(settings, listed, [*given], records.hash_files(given.values()))
        earlier = records.read_record(self.out, name)
        same_scan = earlier is None or earlier.scan == scan_hash
        if earlier and same_scan and earlier.inputs == inputs and self._is_whole(name, earlier):
            return Outcome(reused=True)

        with reader.read(file.path) as scan:
            located = geometry.locate(scan, listed, self.flagged, self.reference_mm)
            masks = self._masks_on_disk(scan, name, given, same_scan)
            masks |= self.segmenter.segment(scan, located.field_mm, known=masks)
            frame, hashes = self._frame(scan), (scan_hash, inputs)
            work = job.Job(
                self.out, name, scan, located, masks, self.grid_um, self.report, frame, hashes
            )
            if pool is None or turns.is_mosaic(scan):
                job.finish(work)
            else:
                pool.submit(job.finish, work).result()
        return Outcome()

    def _is_whole(self, name: str, record: records.Record) -> bool:
        if record.masks != records.hash_masks(self.out, name):
            return False
        return not self.report or (
            record.pictures is not None
            and all(pictures.path(self.out, name, each).exists() for each in record.pictures)
        )

    def _masks_on_disk(
        self, scan: io.Scan, name: str, given: Mapping[str, pathlib.Path], same_scan: bool
    ) -> dict[str, mask_files.Mask]:
        """The given masks; without --masks, the edited ones, so that the row describes them."""
        if self.given:
            return {mask: mask_files.read(at, scan, mask_files.GIVEN) for mask, at in given.items()}
        paths = mask_files.output_paths(self.out, name)
        edited = {mask: path for mask, path in paths.items() if mask_files.is_edited(path)}
        if edited and not same_scan:
            raise InputError(
                f"{scan.path}: has changed since its {' and '.join(edited)} mask was edited; "
                "delete the mask, or measure it with --masks if it still fits"
            )
        return {mask: mask_files.read(at, scan, mask_files.EDITED) for mask, at in edited.items()}

    def _frame(self, scan: io.Scan) -> np.ndarray | None:
        """An export's caption may name the patient, so an anonymous study never reads it."""
        if not (scan.cropped and self.report) or self.anonymous:
            return None
        try:
            return io.read_scan(scan.path, dataclasses.replace(self.reading, crop="none")).pixels
        except InputError:  # Such as a frame in colour.
            return None
