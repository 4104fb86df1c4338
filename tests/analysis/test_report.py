"""The report, as headless Chromium shows it."""

import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

from octaflow_jax.analysis.pictures import CAPTIONS
from octaflow_jax.report import page
from octaflow_jax.report.canvas import RED, YELLOW
from tests.analysis.studies import add_scan, eye, pixels
from tests.biomarkers import shapes
from tests.io.samples import save

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OPTIONS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
)
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")


def in_browser(report, script):
    """What a function's body returns once the page and its pictures have loaded."""
    probe = report.with_name("probe.html")
    probe.write_text(
        report.read_text("utf-8")
        + """<script>
        const all = (selector) => [...document.querySelectorAll(selector)];
        const texts = (selector) => all(selector).map((node) => node.textContent);
        onload = () => { document.body.textContent = JSON.stringify((() => {"""
        + script
        + "})()); };</script>",
        "utf-8",
    )
    profile = f"--user-data-dir={report.parent / 'profile'}"
    command = [CHROMIUM, *OPTIONS, profile, "--dump-dom", probe.as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    return json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.DOTALL)[1]))


@needs_chromium
def test_every_picture_loads_and_text_stays_text(tmp_path, run):
    name, remark = "<b>#1 & 50% é?", "</script><!-- <i>{style}</i>"
    add_scan(tmp_path, f"{name}.png")
    save(tmp_path / f"masks/{name}_arteries.png", eye()[1]["large_vessels"])
    add_scan(tmp_path, "bad.png").write_bytes(b"")
    (tmp_path / "m.csv").write_text(f"file,<u>remark\n{name}.png,{remark}\n", "utf-8")
    study, _ = run(report=True, field_mm=3, manifest=tmp_path / "m.csv")
    seen = in_browser(
        study.report,
        """const loaded = all("img").filter((img) => img.naturalWidth).map((img) => img.alt);
        const first = texts("tbody tr:first-child td");
        const markup = all("td b, td i, th u, h2 b").length;
        all("tbody tr")[1].click();
        return {loaded, first, markup, failure: texts("#warnings li"), left: all("img").length};""",
    )
    assert seen["loaded"] == [title for title, _ in CAPTIONS.values() if title != "Region"]
    assert (seen["first"][0], seen["first"][3], seen["markup"]) == (name, remark, 0)
    assert "is an empty file" in seen["failure"][0] and seen["left"] == 0
    assert not re.search("https?:", study.report.read_text("utf-8"))


@needs_chromium
def test_a_cohort_of_2000_is_sorted_filtered_and_paged(tmp_path):
    values = [None, *np.random.default_rng(0).permutation(1999).tolist()]
    columns = [page.Column(name, "", "") for name in ("scan", "status", "flags", "value")]
    scans = (
        page.Scan([f"s{n}", "ok", "no_faz" * (n % 100 == 0), value], [""] * 4, "", [])
        for n, value in enumerate(values)
    )
    report = tmp_path / "report.html"
    report.write_text(page.report(columns, scans, {}, {"no_faz": "None"}, []), "utf-8")
    seen = in_browser(
        report,
        """const seen = {median: texts("tfoot td")[3]};
        const values = () => texts("tbody td:nth-child(4)");
        all("th")[3].click(); seen.rising = values();
        all("th")[3].click(); all("#next")[0].click(); seen.falling = values();
        all("tbody tr")[49].click();
        const press = new KeyboardEvent("keydown", {key: "ArrowRight", bubbles: true});
        document.body.dispatchEvent(press);
        seen.stepped = texts("#name")[0];
        const [filter, search] = [all("#filter")[0], all("#search")[0]];
        filter.value = "no_faz (20)"; filter.onchange(); seen.flagged = values();
        search.value = "S19"; search.oninput(); seen.found = texts("tbody td:first-child");
        return seen;""",
    )
    assert seen["rising"] == [str(n) for n in range(50)]
    assert seen["falling"] == [str(n) for n in range(1948, 1898, -1)]
    assert (seen["median"], seen["stepped"]) == ("999", f"s{values.index(1898)}")
    assert (len(seen["flagged"]), seen["flagged"][-1], seen["found"]) == (20, "", ["s1900"])


def test_the_pictures_mark_the_right_places(tmp_path, run):
    add_scan(tmp_path, "a.png", masks=["faz"])
    save(
        tmp_path / "masks/a_vessels.png",
        np.roll(shapes.bar(96, 60, 3, 0) | shapes.bar(96, 40, 3, 90), -24, 0),
    )
    run(report=True, field_mm=3)
    with Image.open(tmp_path / "out/report/a_bifurcations.png") as image:
        dots = np.argwhere((np.array(image.convert("RGB")) == RED).all(axis=2))
    assert dots.mean(axis=0) / 640 == pytest.approx([24.3 / 96, 48.3 / 96], abs=0.01)
    yellow = (
        np.abs(pixels(tmp_path / "out/report/a_etdrs.jpg") - np.array(YELLOW)).sum(axis=2) < 150
    )
    assert yellow[322, 322 + 105 : 322 + 109].any() and not yellow[322, 322 + 60 : 322 + 100].any()
