"""Our side of each contest. Weights are random where none are bundled."""

import math
import time
from typing import Any

import jax
import numpy as np

from benchmarks.contest import Workload, host_peak_bytes
from octaflow_jax import models, tasks
from octaflow_jax.inference import compilation
from octaflow_jax.inference.folder import SavedModel, read_model
from octaflow_jax.inference.model import Model
from octaflow_jax.models.network import DEVICE_AXIS
from octaflow_jax.training import devices
from octaflow_jax.training.config import Optimizer
from octaflow_jax.training.steps import Learner, mapped_steps

TASK_OF = {"octaflow": "flow", "newcrfs": "flow", "octanet": "vessels", "faznet": "faz"}
RNG = np.random.default_rng(0)


def predict(name: str, precision: str, shape: tuple[int, int]) -> Workload:
    """`Model.predict`, from a NumPy image to NumPy maps."""
    model, image = Model(_saved(name), precision), RNG.integers(0, 256, shape, np.uint8)
    start = time.perf_counter()
    model.predict(image)
    return Workload(lambda: model.predict(image), _peak_bytes, time.perf_counter() - start)


def forward(name: str, precision: str, shape: tuple[int, int, int]) -> Workload:
    """The network alone, on a batch that is already on the device."""
    saved = _saved(name)
    network = models.build(saved.network, **saved.options, dtype=precision)
    inputs = jax.device_put((saved.variables, RNG.uniform(0, 255, shape).astype(np.float32)))
    start = time.perf_counter()
    apply = jax.jit(lambda variables, images: network.apply(variables, images)[network.maps[0]])
    compiled = apply.lower(*inputs).compile(compilation.options(large_maps=network.large_maps))
    seconds = time.perf_counter() - start
    return Workload(lambda: compiled(*inputs).block_until_ready(), _peak_bytes, seconds)


def train(name: str, precision: str, shape: tuple[int, int, int]) -> Workload:
    """The training loop's own step: augmentation, loss, gradients and Adam, without its input."""
    saved = _saved(name)
    network = models.build(saved.network, **saved.options, dtype=precision)
    task = tasks.build(saved.task, crop=shape[1:])
    learner = Learner(network, task, Optimizer())
    example: dict[str, Any] = {
        "name": "",
        "image": RNG.uniform(0, 255, shape[1:]).astype(np.float32),
        "odt": RNG.integers(2000, 60000, shape[1:], np.uint16),
        "valid": np.ones(shape[1:], bool),
        **{mask: RNG.random(shape[1:]) < 0.2 for mask in ("vessels", "large_vessels", "faz")},
    }
    arrays = task.cut(task.prepare(example), RNG)
    count = jax.local_device_count()
    batch = devices.stack([arrays] * max(shape[0], count))
    batch = jax.pmap(lambda part: part, DEVICE_AXIS)(batch)
    inputs = batch, np.zeros(count, np.float32), np.int32([0, 0]), np.float32(1e-5)
    state = [devices.replicate(learner.initial_state(saved.variables))]
    start = time.perf_counter()
    step = mapped_steps(learner)[0].compile(state[0], *inputs)

    def run() -> None:
        state[0], _ = jax.block_until_ready(step(state[0], *inputs))

    return Workload(run, _peak_bytes, time.perf_counter() - start)


def _saved(name: str) -> SavedModel:
    if name not in TASK_OF:
        return read_model(name)

    def draw(like: jax.ShapeDtypeStruct) -> np.ndarray:
        uniform = RNG.random(like.shape, np.float32)
        return uniform if like.ndim == 1 else (uniform - 0.5) / math.prod(like.shape[:-1]) ** 0.5

    images = np.zeros((1, 32, 32), np.float32)
    shapes = jax.eval_shape(models.build(name).init, jax.random.key(0), images)
    return SavedModel(name, {}, jax.tree.map(draw, shapes), TASK_OF[name])


def _peak_bytes() -> int:
    return (jax.local_devices()[0].memory_stats() or {}).get("peak_bytes_in_use", host_peak_bytes())
