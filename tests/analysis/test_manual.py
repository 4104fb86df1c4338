import pathlib

from octaflow_jax.analysis import results
from octaflow_jax.biomarkers import columns, quality

DOCS = pathlib.Path(__file__).parents[2] / "docs"


def test_every_column_is_defined_with_its_unit():
    page = (DOCS / "biomarkers.md").read_text("utf-8")
    for name, (unit, meaning) in columns.COLUMNS.items():
        assert f"| `{name}` | {unit or 'none'} | {meaning} |" in page
    assert all(f"`{name}`" in page for name in results.OWN if name not in results.MEASURES)


def test_every_flag_is_explained():
    page = (DOCS / "analysing.md").read_text("utf-8")
    assert all(f"| `{flag}` |" in page for flag in quality.FLAGS)
