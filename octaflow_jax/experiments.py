"""Training from described data sets: one run, or many with a table of their test scores."""

import dataclasses
import itertools
import json
import os
import pathlib
import sys
import zlib
from collections.abc import Collection, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np

from octaflow_jax import io
from octaflow_jax.datasets import loading
from octaflow_jax.errors import InputError
from octaflow_jax.evaluation import METRICS, Evaluation, score, score_model
from octaflow_jax.inference.model import Model
from octaflow_jax.io.paths import is_remote
from octaflow_jax.report.comparison import markdown_table
from octaflow_jax.tasks.flow_floors import fit_floors
from octaflow_jax.training import devices
from octaflow_jax.training.config import Config
from octaflow_jax.training.overrides import flatten, override
from octaflow_jax.training.stages import train_stages
from octaflow_jax.training.workdir import claim

TEST = "test"
FLOORS = "constant", "brightness_lookup"
TABLE = "table.md"
FILE_FIELDS = "path", "groups", "ignore", "train_list", "validation_list", "test_list"


@dataclasses.dataclass(frozen=True)
class Trained:
    """A finished run: its selected model and, if the data has a test split, its scores there."""

    model: Model
    test: Evaluation | None


def train(config: Config, workdir: str | os.PathLike[str], *, pictures: int = 2) -> Trained:
    """Trains in `workdir`, or resumes there. The folder can then be given as a model.

    The data is checked and prepared first. The test split is read only when training has ended;
    its scores and some `pictures` go to `workdir/test`.
    """
    devices.check_batch_size(config.batch_size)
    config = _anchored(config)
    splits = {name: loading.load(dataset) for name, dataset in config.data.items()}
    saved = train_stages(
        config,
        workdir,
        {name: each.train for name, each in splits.items()},
        {name: each.validation for name, each in splits.items()},
        {f"labels_of_{k}": _checksum(v) for k, v in splits.items() if not config.data[k].synthetic},
    )
    model = Model(saved, name=os.fspath(workdir))
    tests = [each.test for each in splits.values() if len(each.test)]
    if not tests or not devices.is_first_host():
        return Trained(model, None)
    task = override(config, [{}, *config.stages.values()][-1]).task
    out = io.as_path(workdir) / TEST
    return Trained(model, score_model(model, task, tests, "the test split", out, pictures))


@dataclasses.dataclass(frozen=True)
class Experiment:
    """Every variant of a config, trained on every fold with every seed.

    Attributes:
        base: What the runs share.
        variants: Each row of the table, with its changes to `base`.
        folds: The test folds.
        seeds: The seeds of the weights, the order of the examples and their augmentation.
        floors: Whether the table also has a constant speed and a lookup from brightness.
        columns: The table's metrics; by default, all.
    """

    base: Config
    variants: Mapping[str, Mapping[str, Any]]
    folds: tuple[int, ...] = (0,)
    seeds: tuple[int, ...] = (0,)
    floors: bool = False
    columns: tuple[str, ...] = ()

    def runs(self, variant: str) -> Iterator[tuple[str, Config]]:
        """Each run's folder and config."""
        for fold, seed in itertools.product(self.folds, self.seeds):
            changes = {"data.*.fold": fold, "seed": seed, **self.variants[variant]}
            yield f"{variant}/fold{fold}_seed{seed}", override(self.base, changes)


Setup = TypeVar("Setup", Config, Experiment)


def configure(setup: Setup, changes: Mapping[str, Any]) -> Setup:
    """A copy with fields changed by their paths, as in `{"optimizer.rate": 1e-4}`.

    `init` also drops the config's own network options and encoder, and `epochs` its `steps`.
    An experiment passes the paths that are not its own to its `base`.
    """
    if isinstance(setup, Experiment):
        renamed = {"seed": "seeds", "data.*.fold": "folds"}
        changes = dict(
            (renamed[k], f"{v},") if k in renamed else (k, v) for k, v in changes.items()
        )
        own = {k: v for k, v in changes.items() if k.split(".")[0] in vars(setup)}
        base = configure(setup.base, {k: v for k, v in changes.items() if k not in own})
        return override(setup, {"base": base, **own})
    implied: dict[str, Any] = {"options": {}, "encoder": ""} if changes.get("init") else {}
    return override(setup, implied | ({"steps": 0} if "epochs" in changes else {}) | dict(changes))


def run_experiment(
    experiment: Experiment, workdir: str | os.PathLike[str], only: Collection[str] = ()
) -> str:
    """Trains or resumes each run in a subfolder, and returns the table that `table.md` holds.

    Args:
        experiment: What to run.
        workdir: Its folder.
        only: The variants to train here, if others are trained by other processes.
    """
    if not set(only) <= set(experiment.variants):
        raise InputError(f"the variants are {', '.join(experiment.variants)}")
    if experiment.base.init and any("network" in each for each in experiment.variants.values()):
        raise InputError("this experiment compares networks, so it cannot start from one model")
    folder, first = io.as_path(workdir), devices.is_first_host()
    for fold in experiment.folds:  # Faults in the data show before anything is written.
        for dataset in _anchored(experiment.base).data.values():
            loading.load(override(dataset, {"fold": fold}))
    devices.check_batch_size(experiment.base.batch_size)
    with claim(folder, flatten(experiment.base), exclusive=False):
        if first and experiment.floors:
            _score_floors(experiment, folder)
        for variant in only or experiment.variants:
            for number, (name, config) in enumerate(experiment.runs(variant)):
                if first:
                    print(f"Run {name}", file=sys.stderr)
                train(config, folder / name, pictures=int(number == 0))
                if first:
                    _tabulate(experiment, folder)
        table = _tabulate(experiment, folder) if first else ""
    devices.wait_for_hosts("table written")
    return table


def _anchored(config: Config) -> Config:
    """With absolute data paths, so that a workdir finds its test split from anywhere."""
    for name, dataset in config.data.items():
        for field in FILE_FIELDS:
            path = getattr(dataset, field)
            here = (
                path
                and not is_remote(path)
                and io.as_path(path.replace("{fold}", str(dataset.fold or 0))).exists()
            )
            if (
                here
            ):  # Otherwise it is in the cloud, relative to the data folder, or reported later.
                config = override(config, {f"data.{name}.{field}": str(io.as_path(path).resolve())})
        if not dataset.path and not dataset.synthetic:
            flag = "--data DIR" if len(config.data) == 1 else f"--data {name}=DIR"
            raise InputError(f"this config needs a folder of scans: give {flag}")
    return config


def _checksum(splits: loading.Splits) -> int:
    """Changes with any array that a run learns from."""
    crc = 0
    for example in itertools.chain(splits.train, splits.validation):
        for name in sorted(example.keys() - {"name", "hash"}):
            crc = zlib.crc32(example[name].tobytes(), crc)
    return crc


def _score_floors(experiment: Experiment, folder: pathlib.Path) -> None:
    task = experiment.base.task
    for fold in experiment.folds:
        datasets = override(_anchored(experiment.base), {"data.*.fold": fold}).data.values()
        splits = [loading.load(dataset) for dataset in datasets]
        training = (task.prepare(each.train[i]) for each in splits for i in range(len(each.train)))
        for name, predict in fit_floors(training).items():
            about = {"data": "the test split", "model": name}
            score(
                predict, task, [s.test for s in splits], about, folder / name / f"fold{fold}" / TEST
            )


def _tabulate(experiment: Experiment, folder: pathlib.Path) -> str:
    """Writes each finished run's test scores, and their mean and sample deviation by variant."""
    runs = {variant: [n for n, _ in experiment.runs(variant)] for variant in experiment.variants}
    if experiment.floors:
        runs |= {name: [f"{name}/fold{fold}" for fold in experiment.folds] for name in FLOORS}
    rows = []
    for variant, names in runs.items():
        for name in names:
            if (path := folder / name / TEST / METRICS).exists():
                scores = json.loads(path.read_bytes())
                metrics = {metric: scores[metric] for metric in scores["deviation"]}
                rows.append({"variant": variant, "run": name, **metrics})
    columns = experiment.columns or tuple(rows[0])[2:]
    lines = []
    for variant, names in runs.items():
        done = [row for row in rows if row["variant"] == variant]
        cells = [_spread([row[column] for row in done if column in row]) for column in columns]
        lines.append([variant, *cells, f"{len(done)} of {len(names)}"])
    table = markdown_table(["Method", *columns, "Runs"], lines)
    io.write_csv(folder / "runs.csv", rows)
    io.write_text(folder / TABLE, table + "\n")
    return table


def _spread(values: list[float]) -> str:
    if len(values) < 2:
        return "".join(f"{value:.3f}" for value in values)
    return f"{np.mean(values):.3f} ± {np.std(values, ddof=1):.3f}"
