"""Scores a model on labelled scans that it has not seen."""

import dataclasses
import math
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
import tqdm

from octaflow_jax import io, tasks
from octaflow_jax.datasets import loading
from octaflow_jax.datasets.description import DataSet
from octaflow_jax.errors import InputError
from octaflow_jax.inference.model import Model, load_model
from octaflow_jax.parallel import ordered_map
from octaflow_jax.registry import from_json
from octaflow_jax.report.comparison import comparison_picture, markdown_table
from octaflow_jax.tasks.masks import MASKS, kind_of_label
from octaflow_jax.tasks.task import Arrays, Task
from octaflow_jax.training.batches import Source
from octaflow_jax.training.overrides import override
from octaflow_jax.training.workdir import is_workdir, read_settings

METRICS, ROWS = "metrics.json", "scans.csv"
PICTURES = 8
FRESH = {"seed": 2000, "count": 16, "fold": None, "validation": 0.0}
"""Synthetic scans apart from those of any named config."""


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """Metrics are computed for each image, and then averaged.

    Attributes:
        rows: Each scan's name (`scan`) and metrics. One that does not exist for it is absent.
        left_out: How many scans were not scored because the model has seen them.
        about: The model, data and protocol.
    """

    rows: list[dict[str, Any]]
    left_out: int
    about: dict[str, Any]

    @property
    def columns(self) -> dict[str, list[float]]:
        names = dict.fromkeys(name for row in self.rows for name in row if name != "scan")
        return {name: [row[name] for row in self.rows if name in row] for name in names}

    @property
    def means(self) -> dict[str, float]:
        return {name: float(np.mean(values)) for name, values in self.columns.items()}

    @property
    def deviations(self) -> dict[str, float]:
        return {name: float(np.std(values)) for name, values in self.columns.items()}

    def save(self, out: str | os.PathLike[str]) -> None:
        """Writes `scans.csv`, and `metrics.json` with the means at its top level."""
        facts = {"images": len(self.rows), "left_out": self.left_out, **self.about}
        io.write_csv(io.as_path(out) / ROWS, self.rows, ["scan", *self.columns])
        io.write_json(
            io.as_path(out) / METRICS, self.means | facts | {"deviation": self.deviations}
        )

    def __str__(self) -> str:
        rows = [
            (name, f"{np.mean(values):.4f}", f"{np.std(values):.4f}", str(len(values)))
            for name, values in self.columns.items()
        ]
        return (
            f"Scored {len(self.rows)} scans ({self.about['data']}); left out {self.left_out} that "
            f"the model was trained or selected on.\n\n"
            + markdown_table(("Metric", "Mean", "Deviation", "Images"), rows)
        )


def evaluate(
    model: str | os.PathLike[str] | Model,
    data: str | os.PathLike[str] | DataSet | None = None,
    out: str | os.PathLike[str] | None = None,
    *,
    protocol: str = "whole",
    pictures: int = PICTURES,
    data_options: Mapping[str, Any] | None = None,
    task_options: Mapping[str, Any] | None = None,
) -> Evaluation:
    """Scores every scan of `data` that the model was not trained or selected on.

    Args:
        model: A bundled name, a model folder, a training workdir or a loaded model.
        data: A folder of pairs or of masks. By default, a workdir's own test split or, where there
            is none, fresh synthetic scans.
        out: A folder for `metrics.json`, `scans.csv` and `pictures/`.
        protocol: `whole` scores what `predict` gives. `published` adds the paper's crop and flip
            blend.
        pictures: How many scans get a picture of label, prediction and error.
        data_options: Fields of the `DataSet`, such as `label`.
        task_options: Fields of the model's task.
    """
    model = model if isinstance(model, Model) else load_model(model)
    task = tasks.build(model.saved.task, **model.saved.info.get("task", {}))
    if protocol != "whole" or hasattr(task, "protocol"):
        task = override(task, {"protocol": protocol})
    task = override(task, task_options or {})
    options = data_options or {}
    if data is None:
        sources, described = _default_scans(model, options)
    else:
        dataset = (
            override(data, options) if isinstance(data, DataSet) else _folder(model, data, options)
        )
        sources, described = [loading.load(dataset).all], str(dataset.path or dataset.kind)
        if dataset.kind == "masks":
            described += f", with --label {dataset.label}"
    return score_model(model, task, sources, described, out, pictures)


def score_model(
    model: Model,
    task: Task,
    sources: Sequence[Source],
    described: str,
    out: str | os.PathLike[str] | None,
    pictures: int = PICTURES,
) -> Evaluation:
    """`score` for a model, whose name and note go with the result."""
    about = {"data": described, "model": model.name, "fingerprint": model.fingerprint}
    return score(
        lambda pixels: model.predict_pixels(pixels).maps,
        task,
        sources,
        about | {"note": model.saved.note},
        out,
        model.saved.seen,
        pictures,
    )


def score(
    predict: Callable[[np.ndarray], Arrays],
    task: Task,
    sources: Sequence[Source],
    about: dict[str, Any],
    out: str | os.PathLike[str] | None,
    seen: frozenset[str] = frozenset(),
    pictures: int = 0,
) -> Evaluation:
    """Scores any predictor on the scans not `seen`, keeping all local devices busy."""
    scans = [(s, i) for s in sources for i, each in enumerate(s.hashes) if each not in seen]
    left_out = sum(map(len, sources)) - len(scans)
    if not scans:
        raise InputError(
            f"the model was trained or selected on all {left_out} scans ({about['data']}); "
            "score it on others"
        )
    if out is not None:
        io.mark_output(out, "pictures/*")

    def measure(number: int) -> tuple[dict[str, Any], list]:
        source, index = scans[number]
        example = source[index]
        maps = task.predict(predict, example)
        if not all(np.isfinite(values).all() for values in maps.values()):
            raise InputError(f"{example['name']}: the model's prediction is not finite")
        scores = {k: v for k, v in task.report(maps, example).items() if math.isfinite(v)}
        drawn = out is not None and number < pictures
        panels = task.panels(maps, task.prepare(example)) if drawn else []
        return {"scan": example["name"], **scores}, panels

    rows = []
    results = ordered_map(measure, range(len(scans)), jax.local_device_count() + 1)
    for row, panels in tqdm.tqdm(results, total=len(scans), unit="scan", disable=None):
        rows.append(row)
        if out is not None and panels:
            picture = comparison_picture(row["scan"], panels)
            io.write_png(io.as_path(out) / "pictures" / f"{row['scan']}.png", picture)
    evaluation = Evaluation(
        rows, left_out, about | {"protocol": getattr(task, "protocol", "whole")}
    )
    if not evaluation.columns:
        raise InputError(f"no scan ({about['data']}) has a label that this model predicts")
    if out is not None:
        evaluation.save(out)
    return evaluation


def _folder(model: Model, path: str | os.PathLike[str], options: Mapping[str, Any]) -> DataSet:
    """Unless `options` name it, the mask in label/ is the model's own, or what it looks like."""
    kind, needed = loading.detect_kind(path), "pairs" if "speed" in model.maps else "masks"
    if kind != needed:
        raise InputError(f"{path} holds {kind}, and {model.name} is scored on {needed}")
    dataset = override(DataSet(kind=kind, path=os.fspath(path), validation=0), options)
    if kind == "pairs" or "label" in options:
        return dataset
    if "arteries" in model.maps:
        return override(dataset, {"label": "artery_vein"})
    if len(model.maps) == 1:
        return override(dataset, {"label": model.maps[0]})
    scans = loading.load(dataset).all
    some = [scans[i] for i in range(0, len(scans), len(scans) // 8 + 1)]
    if any(scan.keys() & set(MASKS) != {dataset.label} for scan in some):  # Folders name them.
        return dataset
    return override(dataset, {"label": kind_of_label([scan[dataset.label] for scan in some])})


def _default_scans(model: Model, options: Mapping[str, Any]) -> tuple[list[Source], str]:
    own = [override(dataset, options) for dataset in _training_data(model.name)]
    tests = [test for dataset in own if len(test := loading.load(dataset).test)]
    if tests:
        return list(tests), "the run's test split"
    default = DataSet(kind="synthetic_cortex" if "speed" in model.maps else "synthetic_retina")
    synthetic = next((dataset for dataset in own if dataset.kind == default.kind), default)
    return [loading.load(override(synthetic, {**FRESH, **options})).all], "fresh synthetic ones"


def _training_data(model: str) -> list[DataSet]:
    settings = read_settings(io.as_path(model)) if is_workdir(model) else None
    fields: dict[str, dict[str, Any]] = {}
    for path, value in (settings or {}).items():
        if path.startswith("data."):
            _, name, field = path.split(".", 2)
            fields.setdefault(name, {})[field] = from_json(value)
    return [DataSet(**each) for each in fields.values()]
