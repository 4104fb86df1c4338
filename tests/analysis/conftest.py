import pytest

from octaflow_jax import analyze
from tests.analysis import studies


@pytest.fixture
def run(tmp_path):
    """Analyses `scans` with `masks` into `out`; returns the study and its rows."""

    def run(**options):
        options = {"masks": tmp_path / "masks", "report": False, "workers": 1} | options
        study = analyze(tmp_path / "scans", options.pop("out", tmp_path / "out"), **options)
        return study, studies.table(study.table)

    return run
