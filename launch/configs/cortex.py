"""The bundled flow model, trained on synthetic pairs alone.

    octaflow train --config cortex --workdir runs/cortex --in_memory

The model card, octaflow_jax/inference/bundled/cortex/README.md, has the run time and the scores.
"""

from octaflow_jax.datasets.description import DataSet
from octaflow_jax.tasks.flow import Flow
from octaflow_jax.training.config import Config, Optimizer


def cortex() -> Config:
    """Learns the banded ODT, whose bands OCTA hardly shows, so that they average out."""
    return Config(
        task=Flow(
            crop=(192, 192),
            # The loss is the two scores. A log loss gives up the fast vessels, which set RMSE.
            log_weight=0.0,
            linear_weight=1.0,
            relative_weight=7.0,
            vessel_weight=3.0,
            # Resampling would smooth the speckle; the generator varies the scale instead.
            rotation=0.0,
            vertical_flip=True,
            intensity=0.2,
        ),
        data={
            "typical": _pairs(190, seed=901, variety=1.2),
            "wide": _pairs(110, seed=902, variety=3),
        },
        options={"heads": ("speed", "vessels")},
        optimizer=Optimizer(rate=2.5e-3, warmup=0.02, muon=True, weight_decay=0.1, average=0.997),
        batch_size=3,
        steps=6500,
        select="min:rmse",
        select_after=0.5,
        validations=4,
        checkpoints=4,
        note="Learned from simulated mouse cortex only.",
    )


def _pairs(count: int, seed: int, variety: float) -> DataSet:
    options = ("shape", (384, 768)), ("state", "mixed"), ("variety", variety)
    return DataSet("synthetic_cortex", count=count, seed=seed, validation=0.05, options=options)
