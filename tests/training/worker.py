"""The processes of test_processes.py: `python -m tests.training.worker JOB FOLDER [ARGUMENTS]`."""

import os
import pathlib
import random
import signal
import sys
import time

import jax
import numpy as np

from octaflow_jax import models
from octaflow_jax.models.network import DEVICE_AXIS
from octaflow_jax.tasks.flow import Flow
from octaflow_jax.training import devices, loop
from octaflow_jax.training.batches import Batches, Prepared
from octaflow_jax.training.config import Optimizer
from octaflow_jax.training.steps import Learner, flat
from tests.training import toy

TWO_STEPS = {"steps": 2, "validations": 2}
LONG = {"steps": 60, "validations": 6, "checkpoints": 20}


def layout(folder, *hosts):
    """Trains afresh, resumes another layout's run, and is sent SIGTERM on the last host only."""
    if hosts:
        devices.join_hosts(hosts[0], 2, int(hosts[1]))
    assert jax.device_count() == 4
    toy.train(folder / "fresh", TWO_STEPS)
    toy.train(folder / "resumed", TWO_STEPS)
    if jax.process_index() == jax.process_count() - 1:
        loop.learning_rate = lambda _, step, *rest: (
            (step == 4 and os.kill(os.getpid(), signal.SIGTERM)) or 0.01
        )
    toy.train(folder / "stopped", {"steps": 10_000})


def swin(folder):
    """Saves loss, gradients and batch statistics of a real network on one device and on four."""
    jax.config.update("jax_disable_most_optimizations", True)
    options = {"width": 32, "depths": (1, 1, 1, 1), "decoder_width": 256, "drop_path": 0.5}
    task = Flow(crop=(64, 64), ordinal_weight=1)
    learner = Learner(models.build("newcrfs", **options), task, Optimizer())
    batch = jax.tree.map(np.concatenate, Batches(Prepared(task, toy.TRAIN), {}, 4, 0)(0))
    rng, key = np.random.default_rng(0), jax.random.key(0)
    shapes = jax.eval_shape(learner.network.init, key, batch["image"])
    variables = jax.tree.map(
        lambda like: np.float32(rng.normal(0.5 * (like.ndim == 1), 0.02, like.shape)), dict(shapes)
    )
    step = jax.pmap(learner.gradients, DEVICE_AXIS, in_axes=(None, 0, None), out_axes=None)
    for count in (1, 4):
        shards = {k: v.reshape(count, -1, *v.shape[1:]) for k, v in batch.items()}
        terms, gradients, statistics = step(variables, shards, key)
        np.savez(folder / str(count), **flat(terms | statistics | {"gradients": gradients}))


def killed(folder):
    """Kills a run repeatedly, printing the moments, then lets it end. Forks save imports."""
    rng = random.Random(0)
    for attempt in range(100):
        before = toy.saves(folder)
        if not (child := os.fork()):
            toy.train(folder, LONG)
            os._exit(0)
        in_save = attempt % 2 == 0
        while not (ended := os.waitpid(child, os.WNOHANG))[0]:
            if attempt < 6 and any(
                name.isdigit() != in_save for name in toy.saves(folder) - before
            ):
                time.sleep(rng.uniform(0, 0.005 if in_save else 0.2))
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
                print(
                    "torn" if not all(map(str.isdigit, toy.saves(folder))) else "whole", flush=True
                )
                break
            time.sleep(0.002)
        else:
            sys.exit(os.waitstatus_to_exitcode(ended[1]))


if __name__ == "__main__":
    toy.register()
    {"layout": layout, "swin": swin, "killed": killed}[sys.argv[1]](
        pathlib.Path(sys.argv[2]), *sys.argv[3:]
    )
