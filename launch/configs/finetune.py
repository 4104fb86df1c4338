"""Adapts a flow model to a few pairs. All of them are trained on; keep others for `evaluate`.

    octaflow train --config finetune --data PAIRS --workdir runs/mine [--init MODEL]

docs/training.md has its run time and effect.
"""

import dataclasses

from octaflow_jax import models
from octaflow_jax.datasets.description import DataSet
from octaflow_jax.inference.folder import read_model
from octaflow_jax.launch.configs.cortex import cortex
from octaflow_jax.tasks.flow import Flow
from octaflow_jax.training.config import Config, Optimizer
from octaflow_jax.training.overrides import override


def finetune(init: str = "cortex") -> Config:
    """A Swin network, such as a converted checkpoint, gets the published loss and a gentle rate."""
    start = read_model(init)
    config = Config(
        task=Flow(crop=(224, 448)),
        data={"pairs": DataSet(kind="pairs", validation=0)},
        init=init,
        optimizer=Optimizer(rate=2e-5, warmup=0.05, clip=2.0),
        batch_size=4,
        steps=300,
        checkpoints=4,
        note="Fine-tuned on OCTA/ODT pairs.",
    )
    if start.network != "compact":
        return config
    changes: dict[str, object] = {
        "task.crop": (128, 128),
        "task.intensity": 0.0,
        "optimizer.rate": 1e-3,
    }
    if "vessels" not in models.build(start.network, **start.options).maps:
        changes["task.vessel_weight"] = 0.0
    return override(dataclasses.replace(config, task=cortex().task), changes)
