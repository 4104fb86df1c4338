"""`report.html`: one offline page whose script shows a page of the table and one scan at a time.

All text from files travels as JSON and reaches the page as text nodes, so it is never markup.
"""

import json
import os
import urllib.parse
from collections.abc import Iterable, Mapping, Sequence
from importlib import resources
from typing import Any, NamedTuple


class Column(NamedTuple):
    name: str
    unit: str
    meaning: str


class Scan(NamedTuple):
    """A row's cells, why each is empty, and its pictures, whose paths start with `stem`."""

    cells: Sequence[Any]
    reasons: Sequence[str]
    stem: str
    pictures: Sequence[str]


def report(
    columns: Sequence[Column],
    scans: Iterable[Scan],
    captions: Mapping[str, tuple[str, str]],
    flags: Mapping[str, str],
    notes: Sequence[str],
) -> str:
    """The page. The first three columns are the scan's name, its status and its flags."""
    reasons: dict[str, int] = {"": 0}
    rows = (
        _json(
            [
                scan.cells,
                [reasons.setdefault(reason, len(reasons)) for reason in scan.reasons],
                urllib.parse.quote(os.fsencode(scan.stem)),
                [list(captions).index(picture) for picture in scan.pictures],
            ]
        )
        for scan in scans
    )
    listed = ",\n".join(rows)
    study = {
        "columns": [column._asdict() for column in columns],
        "pictures": [[name, *caption] for name, caption in captions.items()],
        "reasons": list(reasons),
        "flags": flags,
        "notes": notes,
    }
    files = resources.files(__package__)
    html, style, script = (
        (files / f"page.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
    )
    return html.format(style=style, script=script, study=_json(study), scans=listed)


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")
