"""Adapts a flow model to a few pairs. All of them are trained on; keep others for `evaluate`.

octaflow train --config finetune --data PAIRS --workdir runs/mine [--init MODEL]
"""

from octaflow_jax.datasets.description import DataSet
from octaflow_jax.inference.folder import read_model
from octaflow_jax.tasks.flow import Flow
from octaflow_jax.training.config import Config, Optimizer


def finetune(init: str = "cortex") -> Config:
    """A Swin network, such as a converted checkpoint, gets wider crops and a gentler rate."""
    compact = read_model(init).network == "compact"
    return Config(
        task=Flow(crop=(128, 128) if compact else (224, 448), vertical_flip=True),
        data={"pairs": DataSet(kind="pairs", validation=0)},
        init=init,
        optimizer=Optimizer(rate=1e-3 if compact else 2e-5, warmup=0.05, clip=1.0),
        batch_size=8,
        steps=200,
        checkpoints=4,
        note="Fine-tuned on OCTA/ODT pairs.",
    )
