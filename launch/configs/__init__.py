"""The named configs. Each is a function of that name in a module of this folder."""

import importlib
import inspect
from typing import Any

from octaflow_jax.errors import InputError

CONFIGS = {
    "finetune": ("finetune", "Adapt a flow model to a few pairs of your own"),
    "anesthetized": ("published", "The published recipe, on anesthetized pairs"),
    "awake": ("published", "The published recipe, on awake pairs"),
    "simulated_odt": ("published", "The published recipe, on band-free ODT made from pairs"),
    "cross_validation": ("published", "The published recipe on five folds, with a table"),
    "comparison": ("published", "OCTA-Flow against NeWCRFs, ordinal entropy and two floors"),
    "ablation": ("published", "Adaptive Window Fusion with 3 to 6 branches"),
    "comparison_reduced": ("reduced", "The comparison, small, on synthetic pairs over three seeds"),
    "ablation_reduced": ("reduced", "The ablation, small, on synthetic pairs over three seeds"),
    "cortex": ("cortex", "The bundled flow model, from synthetic pairs"),
    "octanet": ("segmentation", "OCTA-Net in its two stages, on labelled vessels"),
    "octanet_reduced": ("segmentation", "The same, narrow and short, on large vessels"),
    "faz": ("segmentation", "The voting-gate FAZ network"),
    "faz_reduced": ("segmentation", "The same, narrow and short"),
    "artery_vein": ("segmentation", "Arteries and veins, on generated scans or your own"),
    "retina_base": ("retina", "The start of the bundled retinal model"),
    "retina": ("retina", "Its second run, with --init from retina_base"),
    "retina_final": ("retina", "Its third run, with --init from retina"),
    "retina_capillaries": ("retina", "Its last run, with --init from retina_final"),
    "retina_finetune": ("retina", "Adapt the bundled retinal model to labels of your own"),
}
"""Each config's module, and what it is for."""


def named(name: str, init: str | None = None) -> Any:
    """The `Config` or `Experiment` of this name. One that takes `init` suits itself to it."""
    if name not in CONFIGS:
        raise InputError(f"no config {name!r}; choose from {', '.join(CONFIGS)}")
    make = getattr(importlib.import_module(f"{__name__}.{CONFIGS[name][0]}"), name)
    return make(init) if init and "init" in inspect.signature(make).parameters else make()
