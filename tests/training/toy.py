"""A network that compiles in a moment but has batch statistics and random depth, and its data."""

import json
import sys

import flax.linen as nn
import jax
import numpy as np

from octaflow_jax import io, models
from octaflow_jax.models.network import DEVICE_AXIS, Geometry, Network
from octaflow_jax.tasks.flow import Flow
from octaflow_jax.training.config import Config, Optimizer
from octaflow_jax.training.overrides import override
from octaflow_jax.training.stages import train_stages


class Toy(Network):
    width: int = 4
    refined: bool = False

    @property
    def maps(self):
        return ("speed",)

    @property
    def geometry(self):
        return Geometry(multiple=8)

    @nn.compact
    def __call__(self, images, *, train=False, keys=None):
        x = nn.Conv(self.width, (3, 3), use_bias=False, name="stem")(images[..., None] / 128 - 1)
        x = nn.BatchNorm(not train, momentum=0.5, axis_name=DEVICE_AXIS, name="norm")(x)
        branch = nn.tanh(x)
        if keys is not None:
            branch *= 2 * jax.vmap(jax.random.bernoulli)(keys)[:, None, None, None]
        logits = nn.Dense(1, name="head")(x + branch)[..., 0]
        if self.refined:
            logits += self.param("offset", nn.initializers.zeros, ())
        return {"speed": 66 * nn.sigmoid(logits - 1)}


def register(setitem=dict.__setitem__):
    setitem(models.NETWORKS, "toy", "Toy")
    setitem(sys.modules, "octaflow_jax.models.toy", sys.modules[__name__])


class Pairs(list):
    """Scans whose speed follows their brightness."""

    def __init__(self, seed, heights):
        rng = np.random.default_rng(seed)
        for i, height in enumerate(heights):
            image = np.kron(rng.uniform(0, 255, (height, 12)), np.ones((2, 2)))[:height]
            odt = (4000 + 150 * image * rng.uniform(0.8, 1.2, image.shape)).astype(np.uint16)
            valid = rng.random(image.shape) < rng.uniform(0.3, 1)
            self.append(
                {"name": f"scan{i}", "image": np.float32(image), "odt": odt, "valid": valid}
            )

    @property
    def hashes(self):
        return [io.content_hash(example["image"]) for example in self]


TRAIN = {"pairs": Pairs(0, [14, 20, 24, 31, 18])}
VALIDATION = {"pairs": Pairs(1, [16, 21, 24, 13, 17, 22, 20])}
CONFIG = Config(
    task=Flow(crop=(16, 16), rotation=10, linear_weight=0.1),
    network="toy",
    optimizer=Optimizer(rate=0.03, average=0.5),
    batch_size=4,
    steps=12,
    select="min:rmse",
    validations=3,
    checkpoints=2,
)


def train(workdir, changes=None, data=TRAIN):
    return train_stages(override(CONFIG, changes or {}), workdir, data, VALIDATION)


def saves(workdir):
    return {path.name for path in workdir.glob("checkpoints/*")}


def log(workdir, split):
    entries = map(json.loads, (workdir / "log.jsonl").read_text().splitlines())
    return [entry for entry in entries if entry.pop("split") == split]
