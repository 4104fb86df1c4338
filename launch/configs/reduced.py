"""The paper's experiments at a size that finishes in minutes, on synthetic pairs.

    octaflow train --config comparison_reduced --workdir runs/comparison

docs/experiments.md has their tables.
"""

import dataclasses

from octaflow_jax.datasets.description import DataSet
from octaflow_jax.experiments import Experiment
from octaflow_jax.launch.configs.published import BRANCHES, COLUMNS, METHODS, recipe
from octaflow_jax.tasks.flow import Flow
from octaflow_jax.training.config import Config, Optimizer
from octaflow_jax.training.overrides import override

SEEDS = 0, 1, 2


def comparison_reduced() -> Experiment:
    changes = {"task.crop": (128, 128), "batch_size": 4, "steps": 300, "precision": "float32"}
    return Experiment(
        override(_reduced(), changes), METHODS, seeds=SEEDS, floors=True, columns=COLUMNS
    )


def ablation_reduced() -> Experiment:
    return Experiment(_reduced(), BRANCHES, seeds=SEEDS, columns=COLUMNS)


def _reduced() -> Config:
    options = ("shape", (256, 512)), ("state", "anesthetized")
    pairs = DataSet(kind="synthetic_cortex", count=100, seed=7, fold=0, options=options)
    return dataclasses.replace(
        recipe(pairs, "synthetic pairs"),
        task=Flow(crop=(256, 256)),
        options={"width": 32, "depths": (1, 1, 2, 1), "decoder_width": 256, "drop_path": 0.1},
        encoder="",
        optimizer=Optimizer(rate=1e-3, final_rate=1e-4, schedule="polynomial", warmup=0.05),
        steps=400,
        validations=4,
        checkpoints=1,
        precision="bfloat16",
    )
