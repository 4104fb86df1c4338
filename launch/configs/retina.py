"""The bundled `retina` model, in four runs, and its fine-tuning.

The model card, octaflow_jax/inference/bundled/retina/README.md, has the commands, times and scores.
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


def retina_final() -> Config:
    """Adds the full-resolution stage, and trains it alone, with the rest, and alone again.

    It leans to the ROSSA scans that were labelled by hand, and to scans that miss the fovea.
    """
    before = retina()
    data = dict(before.data)
    rossa = dataclasses.replace(data.pop("rossa"), validation=0)
    no_fovea = dataclasses.replace(
        data["generated"], count=100, seed=1, options=(("fovea", False),)
    )
    alone = {
        "options.detail": 8,
        "frozen": ("down*", "fusion*", "up*", "head"),
        "task.faz_weight": 0.0,
        "optimizer.rate": 5e-3,
        "validations": 1,
    }
    others = dict.fromkeys(("with_sam", "generated", "no_fovea", "faz"), 0.0)
    exact = {"weights": {"by_hand": 0.6, "synthetic": 0.4, **others}}
    return dataclasses.replace(
        before,
        task=Retina(centred=0.6, varied=0.15, faz_weight=0.5),
        data={"by_hand": rossa, "with_sam": rossa, "no_fovea": no_fovea, **data},
        weights={
            "by_hand": 0.34,
            "with_sam": 0.1,
            "synthetic": 0.24,
            "generated": 0.1,
            "no_fovea": 0.1,
            "faz": 0.12,
        },
        optimizer=dataclasses.replace(before.optimizer, rate=3e-4),
        batch_size=4,
        steps=1600,
        validations=4,
        checkpoints=4,
        precision="float32",
        stages={
            "detail": alone | {"task.crop": (128, 128), "steps": 2000},
            "whole": {"options.detail": 8},
            "walls": alone | exact | {"task.varied": 0.03, "batch_size": 2, "steps": 1500},
        },
    )


def retina_capillaries() -> Config:
    """Learns Kreitner's scans at their own pixel places, and holds unlabelled outputs steady."""
    before = retina_final()
    fresh = {
        name: dataclasses.replace(before.data[name], count=400, seed=seed)
        for name, seed in (("generated", 2), ("no_fovea", 3))
    }
    return dataclasses.replace(
        before,
        task=Retina(varied=0.1, faz_weight=0.5, even=0.8, retain=True),
        data={**before.data, **fresh},
        weights={
            "by_hand": 0.24,
            "with_sam": 0.1,
            "synthetic": 0.47,
            "generated": 0.07,
            "no_fovea": 0.08,
            "faz": 0.04,
        },
        optimizer=dataclasses.replace(before.optimizer, rate=7e-4, warmup=0.02),
        steps=5100,
        validations=15,
        checkpoints=15,
        stages={},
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
