"""The published segmentation recipes, and artery/vein classification, on `image/` and `label/`.

    octaflow train --config octanet --data LABELLED --workdir runs/octanet

The `_reduced` configs are the runs whose scores and times are in docs/segmentation.md.
"""

from octaflow_jax.datasets.description import DataSet, Label
from octaflow_jax.inference.resnet import RESNET_50
from octaflow_jax.tasks.artery_vein import ArteryVein
from octaflow_jax.tasks.faz import Faz
from octaflow_jax.tasks.vessels import Vessels
from octaflow_jax.training.config import Config, Optimizer
from octaflow_jax.training.overrides import override

SCALE = (304, 320)
"""Exports are resampled until their shorter side is in this range, in training and after."""


def octanet(head: Label = "vessels") -> Config:
    """The coarse stage, then the fine stage on the frozen coarse one."""
    return Config(
        task=Vessels(heads=(head,)),
        data={"scans": DataSet(kind="masks", label=head)},
        network="octanet",
        options={"head": head},
        optimizer=Optimizer(rate=3e-4, schedule="polynomial", per_epoch=True, l2=1e-4),
        batch_size=2,
        epochs=300,
        select="max:auc",
        validations=100,
        stages={
            "coarse": {"options.stage": "coarse"},
            "fine": {"options.stage": "fine", "frozen": ("coarse",)},
        },
        note="OCTA-Net, learned from labelled scans.",
    )


def octanet_reduced() -> Config:
    """A quarter of the width and half the depth, for large-vessel masks such as ROSSA's."""
    changes = {
        "options.width": 16,
        "optimizer.rate": 2e-3,
        "optimizer.l2": 1e-6,
        "batch_size": 8,
        "options.depths": (2, 2, 2, 2),
        "steps": 1000,
        "stages.fine.steps": 200,
        "validations": 4,
        "checkpoints": 1,
    }
    return override(octanet("large_vessels"), changes)


def faz() -> Config:
    return Config(
        task=Faz(scale=SCALE),
        data={"scans": DataSet(kind="masks", label="faz")},
        network="faznet",
        options={"scale": SCALE},
        encoder=RESNET_50,
        optimizer=Optimizer(rate=5e-5, warmup=0.005, per_epoch=True, l2=5e-5),
        batch_size=1,
        epochs=1000,
        select="max:dice",
        select_after=0.3,
        validations=333,
        note="The voting-gate FAZ network, learned from labelled scans.",
    )


def faz_reduced() -> Config:
    """An eighth of the width and no ImageNet start, for a set too small for a validation split."""
    changes = {
        "options.width": 8,
        "encoder": "",
        "task.dice_weight": 1.0,
        "data.scans.validation": 0,
        "optimizer.rate": 2e-3,
        "batch_size": 4,
        "steps": 400,
        "select": "last",
        "checkpoints": 1,
    }
    return override(faz(), changes)


def artery_vein() -> Config:
    """On generated scans, unless `--data` names a folder, with `--artery` and `--vein` values."""
    options = (("layer", "superficial"),)
    scans = DataSet(
        kind="synthetic_retina", label="artery_vein", count=300, options=options, fold=0
    )
    return Config(
        task=ArteryVein(scale=SCALE),
        data={"scans": scans},
        options={"heads": ArteryVein.heads, "scale": SCALE},
        optimizer=Optimizer(rate=3e-3, warmup=0.05, muon=True, weight_decay=0.05, clip=1.0),
        steps=1500,
        select="max:dice",
        validations=5,
        checkpoints=5,
        note="Arteries and veins, learned from the scans that it was given.",
    )
