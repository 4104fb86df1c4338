"""Both jobs on generated scans: what `octaflow demo` does."""

import dataclasses
import pathlib

import numpy as np

from octaflow_jax import io
from octaflow_jax.analysis.study import analyze
from octaflow_jax.prediction import UNITS, predict
from octaflow_jax.report.comparison import comparison_picture
from octaflow_jax.report.speed import TOP_SPEED
from octaflow_jax.simulation.cortex import simulate_pair
from octaflow_jax.simulation.retina import simulate_retina

SEED = 987_654_321
"""Far from the seeds that the bundled models were trained on."""


@dataclasses.dataclass(frozen=True)
class Demonstration:
    """The picture that compares a prediction with its truth, and the report on retinal scans."""

    picture: pathlib.Path
    report: pathlib.Path | None


def demo(out: io.PathLike = "demo") -> Demonstration:
    """Generates a cortex scan and three retinal ones, and runs `predict` and `analyze` on them."""
    folder = io.as_path(out)
    io.mark_output(folder, "flow.png")

    pair = simulate_pair(SEED, state="anesthetized")
    io.write_png(folder / "cortex" / "scan.png", pair.octa)
    [result] = predict(folder / "cortex" / "scan.png", folder / "speed")
    assert result.speed_file, result.error
    speeds: dict[str, np.ndarray] = {
        "Doppler (ODT), with its bands": pair.odt / 1000,
        "True speed": pair.speed,
        "Predicted from the OCTA scan alone": io.read_odt(result.speed_file) / 1000,
    }
    panels = [(title, speed, "turbo", (0.0, TOP_SPEED)) for title, speed in speeds.items()]
    picture = comparison_picture(
        f"A generated scan. {UNITS}", [("OCTA", pair.octa, "gray", (0, 255)), *panels]
    )
    io.write_png(folder / "flow.png", picture)

    rows = []
    for i, (layer, field_mm) in enumerate([("superficial", 3), ("deep", 3), ("inner", 6)]):
        rows.append({"file": f"{layer}.png", "field_mm": field_mm, "eye": "OD"})
        scan = simulate_retina(SEED + i, field_mm=field_mm, layer=layer)
        io.write_png(folder / "retina" / f"{layer}.png", scan.octa)
    io.write_csv(folder / "manifest.csv", rows)
    study = analyze(folder / "retina", folder / "biomarkers", manifest=folder / "manifest.csv")
    return Demonstration(folder / "flow.png", study.report)
