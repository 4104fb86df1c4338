"""Runs the manual's examples in a folder of generated scans.

Every `python` block runs. Every `octaflow` line of a `sh` block is parsed; it is also run unless it
needs a trained model, and `train` only as far as its config.
"""

import csv
import pathlib
import re
import shlex
import shutil

import pytest

import octaflow_jax
from octaflow_jax import io
from octaflow_jax.launch import cli

ROOT = pathlib.Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
CARDS = sorted(ROOT.glob("octaflow_jax/inference/bundled/*/README.md"))


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    for number in range(2):
        pair = octaflow_jax.simulate_pair(444_000_000 + number, (128, 128))
        scan = octaflow_jax.simulate_retina(444_000_000 + number, field_mm=3, layer="superficial")
        images = {"scans": pair.octa, "pairs/octa": pair.octa, "pairs/odt": pair.odt}
        images |= {"retina": scan.octa, "labelled/image": scan.octa}
        for name, image in (images | {"labelled/label": scan.large_vessels}).items():
            io.write_png(folder / name / f"{number}.png", image)
    return folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, inputs, tmp_path, monkeypatch, octaflow):
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "work"))
    names = {}
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.S | re.M):
        if language == "python":
            exec(compile(block, str(page), "exec"), names)
        for line in re.findall(r"^octaflow (.*)", block.replace("\\\n", " "), re.M):
            if language == "sh":
                status, output = run(shlex.split(line, comments=True), octaflow, monkeypatch)
                assert status == 0, f"octaflow {line}\n{output}"


def run(arguments, octaflow, monkeypatch):
    with monkeypatch.context() as patch:
        if arguments[0] == "train":
            arguments.append("--print_config")
        elif any(argument.startswith("runs/") for argument in arguments):
            patch.setattr(f"{cli.__package__}.{arguments[0]}.main", lambda _: 0)
        elif "--count" in arguments:
            arguments[arguments.index("--count") + 1] = "2"
        return octaflow(*arguments)


@pytest.mark.parametrize("page", PAGES + CARDS, ids=lambda page: str(page.relative_to(ROOT)))
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


def test_the_api_page_has_every_public_name():
    page = (ROOT / "docs" / "api.md").read_text()
    assert [name for name in octaflow_jax.__all__ if not re.search(rf"\b{name}\b", page)] == []


def test_the_demo_shows_both_jobs(tmp_path, octaflow):
    status, output = octaflow("demo", "--out", tmp_path)
    assert status == 0 and str(tmp_path / "flow.png") in output
    assert "superficial" in (tmp_path / "biomarkers" / "report.html").read_text()
    with (tmp_path / "biomarkers" / "metrics.csv").open() as table:
        rows = list(csv.DictReader(table))
    assert [row["status"] for row in rows] == ["ok"] * 3
    assert all(0.1 < float(row["vessel_area_density"]) < 0.7 for row in rows)
