"""Scans in, speed maps out: what `octaflow predict` does."""

import dataclasses
import pathlib
from collections.abc import Iterable

import jax
import numpy as np
import tqdm

from octaflow_jax import io
from octaflow_jax.errors import InputError
from octaflow_jax.inference.model import Model, load_model
from octaflow_jax.parallel import cores, ordered_map
from octaflow_jax.report import speed as pictures
from octaflow_jax.turns import ScanReader

UNITS = "Speed is an estimate on the ODT scale (ODT value / 1000), not mm/s."
OUTPUTS = ("speed", "speed_colour", "adaptive_weight", "segments")


@dataclasses.dataclass(frozen=True)
class PredictedScan:
    """What became of one scan.

    Attributes:
        scan: Its file.
        speed_file: Its 16-bit speed map, or None if it failed.
        error: Why it failed, naming the file.
        remark: What else the user should know, such as that a part was cut out.
    """

    scan: pathlib.Path
    speed_file: pathlib.Path | None = None
    error: str = ""
    remark: str = ""


def predict(
    scans: io.PathLike | Iterable[io.PathLike],
    out: io.PathLike,
    model: io.PathLike | Model = "cortex",
    *,
    precision: str = "float32",
    adaptive_weight: bool = False,
    vessels: bool = False,
    reading: io.ReadOptions | None = None,
) -> list[PredictedScan]:
    """Writes a speed map and a picture for each scan. One that cannot be read stops no other.

    Args:
        scans: Files, or folders that are searched at any depth.
        out: The folder for the results.
        model: A bundled name, a model folder, a training workdir, or a loaded model.
        precision: `float32` or `bfloat16`, for a model that is not loaded yet.
        adaptive_weight: Whether to draw the fusion's weight over each scan.
        vessels: Whether to write a table and a picture of each scan's vessel segments.
        reading: How the files are read.
    """
    files = io.find_scans(scans, out)
    flow = model if isinstance(model, Model) else load_model(model, precision)
    if "speed" not in flow.maps:
        raise InputError(
            f"{flow.name}: segments scans and predicts no speed; use `octaflow analyze`"
        )
    if adaptive_weight and "adaptive_weight" not in flow.maps:
        raise InputError(f"{flow.name}: its network has no adaptive weights to draw")
    segmenter = None
    if vessels:
        segmenter = flow if "vessels" in flow.maps else load_model("cortex", precision)
    io.mark_output(out, *(f"*_{name}.png" for name in OUTPUTS))
    writer = _Writer(io.as_path(out), flow, segmenter, adaptive_weight)
    description = {"model": flow.name, "weights": flow.fingerprint, "precision": flow.precision}
    io.write_json(writer.out / "speed.json", description | {"meaning": writer.caption})
    reader = ScanReader(reading)

    def process(file: io.ScanFile) -> PredictedScan:
        try:
            with reader.read(file.path) as scan:
                return writer(scan, file.name)
        except InputError as error:
            return PredictedScan(file.path, error=str(error))

    workers = jax.local_device_count() + min(cores(), 8)
    results = ordered_map(process, files, workers)
    return list(tqdm.tqdm(results, total=len(files), unit="scan", disable=None))


@dataclasses.dataclass(frozen=True)
class _Writer:
    """Predicts one scan and writes its files."""

    out: pathlib.Path
    flow: Model
    segmenter: Model | None
    adaptive_weight: bool

    @property
    def caption(self) -> str:
        return f"{UNITS} {self.flow.saved.note}".strip()

    def __call__(self, scan: io.Scan, name: str) -> PredictedScan:
        result = self.flow.predict_scan(scan)
        if not np.isfinite(result.speed).all():
            raise InputError(f"{scan.path}: the model {self.flow.name} gave NaN for this scan")
        remark = ""
        if scan.blank:
            remark = "the scan is blank, so its speed is 0"
        elif scan.cropped:
            remark = f"only the region {scan.region} (x, y, width, height) was used; the rest is 0"
        text = {"Description": self.caption, "Model": f"{self.flow.name} {self.flow.fingerprint}"}
        text |= {"Comment": remark} if remark else {}

        def path(suffix: str) -> pathlib.Path:
            return self.out / f"{name}_{suffix}"

        speed = scan.restore(result.speed)
        picture = pictures.speed_picture(speed, self.caption)
        io.write_png(path("speed_colour.png"), picture, text, pictures.PALETTE)
        if self.adaptive_weight:
            caption = "Adaptive weight: the largest magnitude of the fusion's gate. It has no unit."
            overlay = pictures.weight_overlay(scan.pixels, result.adaptive_weight, caption)
            io.write_png(path("adaptive_weight.png"), overlay, text)
        if self.segmenter:
            from octaflow_jax.biomarkers.segments import COLUMNS, vessel_segments
            from octaflow_jax.report.segments import number_segments

            masks = result if self.segmenter is self.flow else self.segmenter.predict_scan(scan)
            found = vessel_segments(scan.restore(masks.vessels > 0.5), speed)
            rows = [row | {"speed_unit": "ODT scale, not mm/s"} for row in found.rows]
            io.write_csv(path("segments.csv"), rows, [*COLUMNS, "speed_unit"])
            numbered = number_segments(scan.restore(scan.pixels), found.labels, found.rows)
            io.write_png(path("segments.png"), numbered, text)
        io.write_png(
            path("speed.png"), np.rint(np.minimum(speed * 1000, 65535)).astype(np.uint16), text
        )
        return PredictedScan(scan.path, path("speed.png"), remark=remark)
