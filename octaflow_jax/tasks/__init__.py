"""What differs between flow and the kinds of segmentation, by name."""

import importlib
from typing import Any

from octaflow_jax.errors import InputError
from octaflow_jax.tasks.task import Task

TASKS = {
    "flow": "Flow",
    "vessels": "Vessels",
    "faz": "Faz",
    "artery_vein": "ArteryVein",
    "retina": "Retina",
}
"""Each task's module in this package, and its class."""


def build(name: str, **options: Any) -> Task:
    """The task `name` with the given fields; lists, as JSON gives them, become tuples."""
    if name not in TASKS:
        raise InputError(f"no task {name!r}; choose from {', '.join(TASKS)}")
    task = getattr(importlib.import_module(f"{__name__}.{name}"), TASKS[name])
    return task(**{k: tuple(v) if isinstance(v, list) else v for k, v in options.items()})
