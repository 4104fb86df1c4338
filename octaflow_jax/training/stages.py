"""Trains a config's stages in a workdir, from any indexable data, and exports the model."""

import contextlib
import dataclasses
import functools
import hashlib
import os
import pathlib
from collections.abc import Iterable, Mapping
from typing import Any

from octaflow_jax import io, models
from octaflow_jax.errors import InputError
from octaflow_jax.inference import compilation
from octaflow_jax.inference.folder import (
    DESCRIPTION,
    WORKDIR_MODEL,
    SavedModel,
    bundled_names,
    read_model,
    save_model,
)
from octaflow_jax.inference.model import Model
from octaflow_jax.training import devices, workdir
from octaflow_jax.training.batches import Source
from octaflow_jax.training.config import Config
from octaflow_jax.training.loop import Run, Selected
from octaflow_jax.training.overrides import flatten, override
from octaflow_jax.training.retention import WithOwnMaps


def train_stages(
    config: Config,
    folder: str | os.PathLike[str],
    train: Mapping[str, Source],
    validation: Mapping[str, Source],
    facts: Mapping[str, Any] | None = None,
) -> SavedModel:
    """Trains, or resumes, and returns the model that `folder/model` then holds.

    A run resumes only with the same config, the same images and the same further `facts`.
    """
    compilation.enable_cache()
    path = io.as_path(folder)
    trained, validated = _hashes(train), _hashes(validation)
    if set(trained) & set(validated):
        raise InputError("the same scan is in a training split and in a validation split")
    settings = flatten(config) | {
        "train_data": _digest(trained),
        "validation_data": _digest(validated),
    }
    settings |= facts or {}
    seen, variables = frozenset(trained + validated), None
    if config.init:
        start = read_model(config.init)
        if (start.task == "flow") != (config.task.name == "flow"):
            raise InputError(
                f"{config.init} is a {start.task} model, not one for {config.task.name}"
            )
        note = f"{config.note} Starting model: {start.note}".strip() if start.note else config.note
        checksum = start.checksum()
        if (begun_with := _earlier_bundled_start(path, config.init)) not in (None, checksum):
            start = read_model(path)
            note, checksum = start.note, begun_with
        options = {**start.options, **config.options}
        config = dataclasses.replace(config, network=start.network, options=options, note=note)
        seen, variables = seen | start.seen, start.variables
        settings["init_checksum"] = checksum
        maps = models.build(start.network, **start.options).maps
        if names := [name for name in config.task.retained if name in maps]:
            teacher = Model(start)
            train = {name: WithOwnMaps(source, teacher, names) for name, source in train.items()}
    stages = {name: override(config, changes) for name, changes in config.stages.items()}
    stages = stages or {"": config}

    def model(stage: Config, selected: Selected) -> SavedModel:
        task = stage.task
        info = {"task": dataclasses.asdict(task), "step": selected.step}
        options = models.build(stage.network, **stage.options).options
        return SavedModel(
            stage.network, options, selected.variables, task.name, seen, stage.note, info
        )

    def export(stage: Config, place: os.PathLike[str], selected: Selected) -> None:
        if devices.is_first_host():
            save_model(place, model(stage, selected))

    with contextlib.ExitStack() as held:
        for number, (name, stage) in enumerate(stages.items(), 1):
            run = Run(stage, train, validation, variables)
            if number == 1:  # A config that cannot start leaves no workdir behind.
                held.enter_context(workdir.claim(path, settings))
            place = (path if number == len(stages) else path / name) / WORKDIR_MODEL
            selected = run.train(path / name, functools.partial(export, stage, place))
            variables = selected.variables
        devices.wait_for_hosts("model exported")
    return model(stage, selected)


def _earlier_bundled_start(folder: pathlib.Path, init: str) -> int | None:
    """The checksum of the bundled model that the run in `folder` has trained on from, if any.

    A release may have renewed that model since. The run's own then stands in for it.
    """
    if init not in bundled_names() or not (folder / WORKDIR_MODEL / DESCRIPTION).exists():
        return None
    return (workdir.read_settings(folder) or {}).get("init_checksum")


def _hashes(sources: Mapping[str, Source]) -> list[str]:
    return [each for source in sources.values() for each in source.hashes]


def _digest(hashes: Iterable[str]) -> str:
    return hashlib.sha256(" ".join(hashes).encode()).hexdigest()[:16]
