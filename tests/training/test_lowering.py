"""Every network's train and eval steps lower for TPU and CUDA, in the forms that they use there."""

import jax
import numpy as np
import pytest

from octaflow_jax import models, tasks
from octaflow_jax.training import devices
from octaflow_jax.training.config import Optimizer
from octaflow_jax.training.steps import Learner, mapped_steps

SWIN = {"width": 32, "depths": (2, 1, 1, 1), "decoder_width": 256}
RESNET = {"width": 8, "depths": (1, 1, 1, 1)}
TINY = {
    "octaflow": (SWIN | {"branches": 1}, tasks.build("flow", protocol="whole")),
    "newcrfs": (SWIN, tasks.build("flow", ordinal_weight=1)),
    "compact": (
        {"widths": (8, 32), "depths": (1, 1), "branches": 1, "remat": True},
        tasks.build("flow", protocol="published", vessel_weight=1, intensity=1),
    ),
    "octanet": (RESNET, tasks.build("vessels")),
    "faznet": (RESNET, tasks.build("faz")),
}


@pytest.mark.parametrize("name", models.NETWORKS)
def test_steps_lower_for_accelerators(name, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "tpu")
    options, task = TINY[name]
    network = models.build(name, **options, dtype="bfloat16")
    mask = np.eye(74, 84, dtype=bool)
    scan = {"image": np.float32(mask), "odt": np.uint16(mask), "valid": ~mask}
    arrays = task.prepare(scan | {"vessels": mask, "faz": mask})
    batch = devices.stack([tasks.task.window(arrays, (0, 0), (64, 64))] * 2)
    shapes = jax.eval_shape(
        lambda: network.init(
            jax.random.key(0), batch["image"][0], mutable=["params", "batch_stats"]
        )
    )
    learner = Learner(network, task, Optimizer(clip=1, weight_decay=0.1))
    train, evaluate = mapped_steps(learner)
    clock = np.zeros(1, np.float32), np.zeros(2, np.int32), np.float32(0)
    for step, arguments in [
        (train, (learner.initial_state(shapes), batch, *clock)),
        (evaluate, (shapes, batch, np.ones((1, 2, 1), bool))),
    ]:
        exported = jax.export.export(jax.jit(step.mapped), platforms=("tpu", "cuda"))(*arguments)
        program = exported.mlir_module()
        assert exported.platforms == ("tpu", "cuda") and "all_reduce" in program
        assert "xbf16>" in program and "callback" not in program
