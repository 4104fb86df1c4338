"""Many runs of one config, with a table of their test scores."""

import dataclasses
import itertools
import json
import os
import pathlib
import sys
from collections.abc import Collection, Iterator, Mapping
from typing import Any, TypeVar

import numpy as np

from octaflow_jax import io
from octaflow_jax.datasets import loading
from octaflow_jax.errors import InputError
from octaflow_jax.evaluation import METRICS, score
from octaflow_jax.report.comparison import markdown_table
from octaflow_jax.runs import TEST, anchored, train
from octaflow_jax.tasks.flow_floors import fit_floors
from octaflow_jax.training import devices
from octaflow_jax.training.config import Config
from octaflow_jax.training.overrides import flatten, override
from octaflow_jax.training.workdir import claim

FLOORS = "constant", "brightness_lookup"
TABLE = "table.md"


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
        for dataset in anchored(experiment.base).data.values():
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


def _score_floors(experiment: Experiment, folder: pathlib.Path) -> None:
    task = experiment.base.task
    for fold in experiment.folds:
        datasets = override(anchored(experiment.base), {"data.*.fold": fold}).data.values()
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
