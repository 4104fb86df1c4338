"""One training run from described data sets: what `octaflow train` does."""

import dataclasses
import itertools
import os
import zlib

from octaflow_jax import io
from octaflow_jax.datasets import loading
from octaflow_jax.errors import InputError
from octaflow_jax.evaluation import Evaluation, score_model
from octaflow_jax.inference.model import Model
from octaflow_jax.io.paths import is_remote, resolved
from octaflow_jax.training import devices
from octaflow_jax.training.config import Config
from octaflow_jax.training.overrides import override
from octaflow_jax.training.stages import train_stages

TEST = "test"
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
    config = anchored(config)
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


def anchored(config: Config) -> Config:
    """With absolute data paths, so that a workdir finds its test split from anywhere.

    A path that is not found here is relative to the data folder, or is reported later.
    """
    changes = {}
    for name, dataset in config.data.items():
        if not dataset.path and not dataset.synthetic:
            flag = "--data DIR" if len(config.data) == 1 else f"--data {name}=DIR"
            raise InputError(f"this config needs a folder of scans: give {flag}")
        for field in FILE_FIELDS:
            path = getattr(dataset, field) or ""
            file = path.replace("{fold}", str(dataset.fold or 0))
            if path and not is_remote(path) and io.as_path(file).exists():
                changes[f"data.{name}.{field}"] = str(resolved(path))
    return override(config, changes)


def _checksum(splits: loading.Splits) -> int:
    """Changes with any array that a run learns from."""
    crc = 0
    for example in itertools.chain(splits.train, splits.validation):
        for name in sorted(example.keys() - {"name", "hash"}):
            crc = zlib.crc32(example[name].tobytes(), crc)
    return crc
