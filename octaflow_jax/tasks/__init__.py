"""What differs between flow and the kinds of segmentation, by name."""

from typing import Any

from octaflow_jax import registry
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
    return registry.build("task", __name__, TASKS, name, options)
