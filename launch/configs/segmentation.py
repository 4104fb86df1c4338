"""The published segmentation recipes, and artery/vein classification, on `image/` and `label/`.

    octaflow train --config octanet --data LABELLED --workdir runs/octanet

The `_reduced` configs are the runs whose scores and times are in docs/segmentation.md.
"""

from octaflow_jax.datasets.description import DataSet, Label
from octaflow_jax.inference.pretrained import RESNET_50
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
    """An eighth of the width and one block a stage, for large-vessel masks such as ROSSA's."""
    changes = {
        "options.width": 8,
        "options.depths": (1, 1, 1, 1),
        "task.crop": (64, 64),
        "optimizer.rate": 5e-3,
        "optimizer.l2": 1e-6,
        "batch_size": 8,
        "steps": 900,
        "stages.fine.steps": 300,
        "select": "last",
        "data.scans.validation": 0,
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
    """A sixteenth of the width, one block a stage, 96-pixel scans and no ImageNet start."""
    changes = {
        "options.width": 4,
        "options.depths": (1, 1, 1, 1),
        "options.scale": (96, 96),
        "task.scale": (96, 96),
        "task.crop": (96, 96),
        "task.shift": 5,
        "encoder": "",
        "task.dice_weight": 1.0,
        "data.scans.validation": 0,
        "optimizer.rate": 5e-3,
        "batch_size": 4,
        "steps": 300,
        "select": "last",
        "checkpoints": 1,
    }
    return override(faz(), changes)


def artery_vein() -> Config:
    """On generated scans, unless `--data` names a folder, with `--artery` and `--vein` values."""
    options = (("layer", "superficial"),)
    scans = DataSet(
        kind="synthetic_retina", label="artery_vein", count=100, options=options, fold=0
    )
    return Config(
        task=ArteryVein(crop=(128, 128), scale=SCALE, varied=0.3),
        data={"scans": scans},
        options={"heads": ArteryVein.heads, "scale": SCALE, "widths": (16, 32, 32, 32)},
        optimizer=Optimizer(rate=5e-3, warmup=0.05, muon=True, weight_decay=0.05, clip=1.0),
        batch_size=4,
        steps=1500,
        select="max:dice",
        validations=5,
        checkpoints=5,
        note="Arteries and veins, learned from the scans that it was given.",
    )
