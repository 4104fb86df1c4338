"""Everything that decides the result of a training run."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal

from octaflow_jax.errors import InputError
from octaflow_jax.tasks.task import Task


def _check(config: object, names: tuple[str, ...], least: float, most: float = 2**31 - 1) -> None:
    for name in names:
        if not least <= getattr(config, name) <= most:
            raise InputError(f"{name} is from {least} to {most}, not {getattr(config, name)}")


@dataclasses.dataclass(frozen=True)
class Optimizer:
    """Adam, and its learning rate after the share u of the run.

    Attributes:
        rate: The highest learning rate.
        final_rate: The rate that the schedule ends at.
        schedule: Between the two, `polynomial` is (1 − u)^0.9 and `cosine` is (1 + cos πu)/2.
        warmup: The share of the run over which the rate rises from 1e-7, as half a cosine.
        per_epoch: Whether the rate is held through each epoch.
        muon: Whether spatial kernels are updated by Muon instead of Adam.
        l2: Weight decay that is added to every parameter's gradient before Adam.
        weight_decay: Decoupled weight decay (AdamW), for kernels only.
        clip: If positive, the largest global norm of the gradient.
        average: If positive, the decay of a moving average of the weights, which is then what is
            validated and exported.
    """

    rate: float = 1e-3
    final_rate: float = 0.0
    schedule: Literal["polynomial", "cosine", "constant"] = "cosine"
    warmup: float = 0.0
    per_epoch: bool = False
    beta1: float = 0.9
    beta2: float = 0.999
    muon: bool = False
    l2: float = 0.0
    weight_decay: float = 0.0
    clip: float = 0.0
    average: float = 0.0

    def __post_init__(self) -> None:
        _check(self, ("rate", "final_rate", "l2", "weight_decay", "clip"), 0)
        _check(self, ("warmup", "beta1", "beta2", "average"), 0, 1)


@dataclasses.dataclass(frozen=True)
class Config:
    """One training run.

    Attributes:
        task: The loss, metrics, crop and augmentation.
        data: The descriptions of the data sets, by a short name.
        weights: Each data set's share of the examples drawn. By default, that of its size.
        network: A name in `models.NETWORKS`.
        options: The network's fields.
        init: A model to start from. Its network replaces `network`, and `options` add to its own.
        encoder: ImageNet weights for the encoder: a hub name or a file.
        frozen: Parts of the network that keep their weights and statistics, as paths such as
            `encoder`, `coarse/encoder` or `down*`.
        batch_size: The examples of one step, over all devices and hosts.
        epochs: Passes over the training data; used where `steps` is 0.
        steps: The length of the run, or of each stage.
        select: The weights that are exported: `last`, or those with the best validation score, as
            in `min:rmse`, `max:dice`, `max:SET/dice` or, for a sum, `max:faz_dice+vessels_dice`.
        select_after: The share of the run that passes before weights may be selected.
        validations: How many times in the run the validation split is scored.
        checkpoints: How many times in the run its state is saved.
        precision: That of the matrix products. Weights and losses are always float32.
        remat: Whether to recompute activations in the backward pass, to save memory.
        stages: Runs in sequence, each from the weights that the one before selected. A stage is a
            name and its changes to this config, as in `{"fine": {"frozen": ("coarse",)}}`.
        note: What the model's outputs are and what it learned from, for its users.
    """

    task: Task
    data: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    weights: Mapping[str, float] = dataclasses.field(default_factory=dict)
    network: str = "compact"
    options: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    init: str = ""
    encoder: str = ""
    frozen: tuple[str, ...] = ()
    optimizer: Optimizer = Optimizer()
    batch_size: int = 8
    epochs: int = 50
    steps: int = 0
    seed: int = 0
    select: str = "last"
    select_after: float = 0.0
    validations: int = 10
    checkpoints: int = 10
    precision: Literal["float32", "bfloat16"] = "float32"
    remat: bool = False
    stages: Mapping[str, Mapping[str, Any]] = dataclasses.field(default_factory=dict)
    note: str = ""

    def __post_init__(self) -> None:
        _check(self, ("batch_size", "epochs", "validations", "checkpoints"), 1)
        _check(self, ("steps", "seed"), 0)
        _check(self, ("select_after",), 0, 1)
