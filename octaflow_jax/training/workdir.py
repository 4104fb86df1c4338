"""A workdir belongs to one run: its config and data are recorded, and only they may resume it.

run.json       the config, and a digest of each split
checkpoints/   the last two states, by Orbax
log.jsonl      losses and validation scores; the same with pictures in tensorboard/
model/         the selected weights, as a model folder
"""

import contextlib
import fnmatch
import pathlib
from collections.abc import Iterator
from typing import Any

import filelock

from octaflow_jax import io
from octaflow_jax.errors import InputError
from octaflow_jax.inference.folder import bundled_names
from octaflow_jax.io.paths import is_remote
from octaflow_jax.training import devices

FORMAT_VERSION = 1
RECORD, LOCK = "run.json", ".lock"

FREE = (
    "remat",
    "checkpoints",
    "data.*.path",
    "data.*.groups",
    "data.*.ignore",
    "data.*.*_list",
    "data.*.in_memory",
    "data.*.prepared",
)
"""The settings that may change on resuming, because the result does not depend on them. Data may
move, since its contents are recorded."""


@contextlib.contextmanager
def claim(
    workdir: pathlib.Path, settings: dict[str, Any], exclusive: bool = True
) -> Iterator[None]:
    """Holds the workdir for the run with these flat settings, refusing any other run's folder."""
    recorded = read_settings(workdir)
    if recorded is None:
        if workdir.exists() and any(not path.name.startswith(".") for path in workdir.iterdir()):
            raise InputError(f"{workdir} holds other files; give a new or empty --workdir")
    elif _has_weights(workdir):  # A launch that failed before saving any may be corrected.
        _check_same(workdir, recorded, settings)
    devices.wait_for_hosts("workdir checked")
    with contextlib.ExitStack() as held:
        if devices.is_first_host():
            io.mark_output(workdir)
            if exclusive and not is_remote(workdir):  # Cloud storage has no locks.
                try:
                    held.enter_context(filelock.FileLock(workdir / LOCK, blocking=False))
                except filelock.Timeout:
                    raise InputError(f"{workdir} is in use by another run") from None
            record = {"format_version": FORMAT_VERSION, "settings": settings}
            io.write_json(workdir / RECORD, record)
        yield


def read_settings(workdir: pathlib.Path) -> dict[str, Any] | None:
    """What the workdir's run was started with, if it has one."""
    record = io.read_stored(workdir / RECORD, FORMAT_VERSION, "settings")
    return record["settings"] if record else None


def is_workdir(model: str) -> bool:
    """Whether `load_model(model)` reads a training run."""
    return model not in bundled_names() and (io.as_path(model) / RECORD).exists()


def _has_weights(workdir: pathlib.Path) -> bool:
    """Whether the run, one of its stages or, for an experiment, one of its runs has saved some."""
    places = ("*/" * depth + saved for depth in range(4) for saved in ("model/*", "checkpoints/*"))
    return any(any(workdir.glob(pattern)) for pattern in places)


def _check_same(workdir: pathlib.Path, recorded: dict[str, Any], settings: dict[str, Any]) -> None:
    """A field of the task that is newer than the run was off in it."""
    recorded = {k: v for k, v in settings.items() if k.startswith("task.") and not v} | recorded
    conflicts = [
        f"{path} was {recorded.get(path)!r} and is now {settings.get(path)!r}"
        for path in recorded | settings
        if recorded.get(path) != settings.get(path)
        and not any(fnmatch.fnmatchcase(path, free) for free in FREE)
    ]
    if conflicts:
        raise InputError(
            f"{workdir} belongs to another run: {'; '.join(conflicts[:5])}. Give a new --workdir; "
            f"to go on from this one's model, add --init {workdir}"
        )
