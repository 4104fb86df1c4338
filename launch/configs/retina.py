"""The bundled `retina` model: `retina_base` without the real FAZ scans, then `retina` with them.

    octaflow train --config retina_base --workdir runs/base \\
        --data rossa=ROSSA/train --data synthetic=SYNTHETIC
    octaflow train --config retina --init runs/base --workdir runs/retina \\
        --data rossa=ROSSA/train --data synthetic=SYNTHETIC --data faz=FAZ

To cross-validate the FAZ, repeat the second with `--set data.faz.fold=K` for K in 0…3. Scores and
times are in the model card, octaflow_jax/inference/bundled/retina/README.md.
"""

import dataclasses

from octaflow_jax.datasets.description import DataSet
from octaflow_jax.tasks.retina import Retina
from octaflow_jax.training.config import Config, Optimizer


def retina_base() -> Config:
    task = Retina()
    synthetic = DataSet(kind="masks", faz_from_gap=True, fold=0, folds=6, ungrouped=True)
    steps = 2780
    return Config(
        task=task,
        data={
            "rossa": DataSet(kind="masks", label="large_vessels", validation=0.06),
            "synthetic": dataclasses.replace(synthetic, validation=0.05),
            "generated": DataSet(kind="synthetic_retina", count=300, validation=0.04),
        },
        weights={"rossa": 0.4, "synthetic": 0.3, "generated": 0.3},
        options={
            "heads": task.heads,
            "scale": task.scale,
            "widths": (32, 48, 64, 64),
            "depths": (2, 1, 2, 1),
        },
        optimizer=Optimizer(
            rate=2e-3,
            schedule="constant",
            warmup=150 / steps,
            muon=True,
            beta2=0.99,
            weight_decay=0.05,
            clip=1.0,
            average=0.99,
        ),
        batch_size=16,
        steps=steps,
        validations=4,
        checkpoints=2,
        precision="bfloat16",
    )


def retina() -> Config:
    base = retina_base()
    faz = DataSet(kind="masks", label="faz", folds=4, ungrouped=True, validation=0)
    return dataclasses.replace(
        base,
        task=Retina(centred=0.6, varied=0.25, faz_weight=0.5),
        data={**base.data, "faz": faz},
        weights={"rossa": 0.35, "synthetic": 0.16, "generated": 0.18, "faz": 0.12},
        optimizer=dataclasses.replace(base.optimizer, rate=1e-3, schedule="cosine", warmup=0.05),
        steps=1400,
        validations=1,
        checkpoints=1,
        note="Learned from ROSSA, synthetic scans and 16 real FAZ scans. Capillaries are learned "
        "from synthetic scans alone and are not validated on real ones. For research use.",
    )


def retina_finetune() -> Config:
    """Adapts `retina` to one kind of label. Generated scans keep its other outputs in practice."""
    return Config(
        task=Retina(crop=(192, 192), fovea_reach=1.0, centred=0.6, faz_weight=0.5),
        data={
            "scans": DataSet(kind="masks", validation=0),
            "generated": DataSet(kind="synthetic_retina", count=100, validation=0),
        },
        weights={"scans": 0.75, "generated": 0.25},
        init="retina",
        optimizer=Optimizer(rate=3e-4, warmup=0.1, muon=True, clip=1.0),
        batch_size=4,
        steps=400,
        checkpoints=4,
        note="Fine-tuned on labelled scans.",
    )
