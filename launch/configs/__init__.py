"""The named configs. Each is a function of that name in a module of this folder."""

import importlib
from typing import Any

from octaflow_jax.errors import InputError

CONFIGS = {
    "finetune": ("finetune", "Adapt a flow model to a few pairs of your own"),
    "anesthetized": ("published", "The published recipe, on anesthetized pairs"),
    "awake": ("published", "The published recipe, on awake pairs"),
    "simulated_odt": ("published", "The published recipe, on band-free ODT made from pairs"),
    "cortex": ("cortex", "The bundled flow model, from synthetic pairs"),
}
"""Each config's module, and what it is for."""


def named(name: str) -> Any:
    """The `Config` or `Experiment` of this name."""
    if name not in CONFIGS:
        raise InputError(f"no config {name!r}; choose from {', '.join(CONFIGS)}")
    return getattr(importlib.import_module(f"{__name__}.{CONFIGS[name][0]}"), name)()
