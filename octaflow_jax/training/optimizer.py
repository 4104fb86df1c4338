"""Adam with its options. The rate is an input of the step, so a new schedule compiles nothing."""

import math

import jax
import optax

from octaflow_jax.training.config import Optimizer
from octaflow_jax.training.muon import muon_or

FIRST_RATE = 1e-7


def transformation(optimizer: Optimizer) -> optax.GradientTransformation:
    """Gradients to the updates that are subtracted at a learning rate of 1."""
    parts = []
    if optimizer.clip:
        parts.append(optax.clip_by_global_norm(optimizer.clip))
    if optimizer.l2:
        parts.append(optax.add_decayed_weights(optimizer.l2))
    adam = optax.scale_by_adam(optimizer.beta1, optimizer.beta2)
    parts.append(muon_or(adam) if optimizer.muon else adam)
    if optimizer.weight_decay:
        parts.append(optax.add_decayed_weights(optimizer.weight_decay, _kernels))
    return optax.chain(*parts)


def learning_rate(optimizer: Optimizer, step: int, steps: int, epoch: float) -> float:
    """The rate of update `step`, counted from 0, in a run of `steps` with `epoch` to an epoch."""
    done = (step // epoch * epoch if optimizer.per_epoch else step) / steps
    if done < optimizer.warmup:
        rise = (1 - math.cos(math.pi * done / optimizer.warmup)) / 2
        return FIRST_RATE + (optimizer.rate - FIRST_RATE) * rise
    left = {
        "polynomial": (1 - done) ** 0.9,
        "cosine": (1 + math.cos(math.pi * done)) / 2,
        "constant": 1.0,
    }[optimizer.schedule]
    return optimizer.final_rate + (optimizer.rate - optimizer.final_rate) * left


def _kernels(params: optax.Params) -> optax.Params:
    return jax.tree.map(lambda tensor: tensor.ndim > 1, params)
