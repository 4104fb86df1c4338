"""The table and the report of a whole study, put together from its scans' records."""

import collections
import dataclasses
import pathlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from octaflow_jax import io
from octaflow_jax.analysis import geometry, pictures, records
from octaflow_jax.biomarkers import columns, quality
from octaflow_jax.errors import InputError
from octaflow_jax.report import page

TABLE, REPORT = "metrics.csv", "report.html"
LEADING = ("scan", "status", "flags")
TRAILING = ("missing", "region", "segmented_at", "model", "version")
MEASURES = columns.COLUMNS | columns.CLASS_COLUMNS
OWN = (*LEADING, *geometry.COLUMNS, *MEASURES, *TRAILING)
OK = "ok"


def check_folder(out: pathlib.Path, is_rerun: bool, manifest: io.PathLike | None) -> None:
    """Refuses to replace a table or a page that is the user's own."""
    for path in filter(lambda path: path.exists(), (out / TABLE, out / REPORT)):
        if not is_rerun or (manifest and io.as_path(manifest).resolve() == path.resolve()):
            raise InputError(f"{path}: would be overwritten; move it, or choose another --out")


@dataclasses.dataclass(frozen=True)
class Entry:
    """A scan's name in the results, `OK` or why it failed, and its cells from the manifest."""

    name: str
    status: str
    passing: dict[str, str]


@dataclasses.dataclass(frozen=True)
class Results:
    """Records are read one at a time, so memory does not grow with the study."""

    out: pathlib.Path
    entries: Sequence[Entry]
    extras: Sequence[str]

    def rows(self) -> Iterator[tuple[dict[str, Any], records.Record | None]]:
        for entry in self.entries:
            record = records.read_record(self.out, entry.name) if entry.status == OK else None
            passing = {_heading(column): entry.passing.get(column) for column in self.extras}
            own = {"scan": entry.name, "status": entry.status, **(record.row if record else {})}
            yield own | passing, record

    def survey(self) -> tuple[list[str], collections.Counter[str]]:
        """The table's columns, and the number of scans with each flag, reason or oddity."""
        present: set[str] = set()
        counts: collections.Counter[str] = collections.Counter()
        for row, record in self.rows():
            present.update(row)
            if record:
                counts.update([*row["flags"].split(), *set(record.missing.values())])
                counts["edited"] += "edited" in row["model"]
                counts["oblong"] += row["field_width_mm"] != row["field_height_mm"]
        measures = [name for name in MEASURES if name in columns.COLUMNS or name in present]
        passing = map(_heading, self.extras)
        return [*LEADING, *passing, *geometry.COLUMNS, *measures, *TRAILING], counts

    def write_table(self, headings: Sequence[str]) -> None:
        io.write_csv(self.out / TABLE, (row for row, _ in self.rows()), headings)

    def write_report(self, headings: Sequence[str], notes: Sequence[str]) -> None:
        shown = [name for name in headings if name != "missing"]
        described = [page.Column(name, *MEASURES.get(name, ("", ""))) for name in shown]
        scans = (_page_scan(row, record, shown) for row, record in self.rows())
        text = page.report(described, scans, pictures.CAPTIONS, quality.FLAGS, notes)
        io.write_text(self.out / REPORT, text)


def _page_scan(
    row: Mapping[str, Any], record: records.Record | None, headings: Sequence[str]
) -> page.Scan:
    return page.Scan(
        cells=[row.get(name) for name in headings],
        reasons=[record.missing.get(name, "") if record else "" for name in headings],
        stem=f"{pictures.FOLDER}/{row['scan']}_",
        pictures=(record and record.pictures) or [],
    )


def _heading(column: str) -> str:
    return f"manifest_{column}" if column in OWN else column
