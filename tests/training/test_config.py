"""Overrides, schedules, weight decay and the order of examples."""

import collections
import math

import numpy as np
import pytest

from octaflow_jax.errors import InputError
from octaflow_jax.inference.model import Prediction
from octaflow_jax.tasks.flow import Flow
from octaflow_jax.training.batches import Batches, Prepared
from octaflow_jax.training.config import Config, Optimizer
from octaflow_jax.training.optimizer import learning_rate, transformation
from octaflow_jax.training.overrides import flatten, override
from octaflow_jax.training.retention import WithOwnMaps
from tests.training.toy import Pairs

CONFIG = Config(Flow(), stages={"fine": {"steps": 5}})


@pytest.mark.parametrize(
    ("path", "text", "value"),
    [
        ("optimizer.rate", "1e-4", 1e-4),
        ("task.crop", "64,96", [64, 96]),
        ("frozen", "encoder", ["encoder"]),
        ("frozen", "a/b,c", ["a/b", "c"]),
        ("remat", "true", True),
        ("note", "12", "12"),
        ("options.widths", "[8, 32]", [8, 32]),
        ("options.stage", "fine", "fine"),
        ("weights.real", "2", 2),
        ("stages.fine.optimizer.rate", "0.1", "0.1"),
    ],
)
def test_text_sets_exactly_one_field(path, text, value):
    assert flatten(override(CONFIG, {path: text})) == flatten(CONFIG) | {path: value}


@pytest.mark.parametrize(
    ("path", "text", "message"),
    [
        ("optimizer.rat", "1", "no 'rat'; choose from rate"),
        ("steps", "1.5", "expected int"),
        ("steps.count", "1", "has no fields"),
        ("batch_size", "0", "batch_size is from 1"),
        ("optimizer.rate", "nan", "expected float"),
        ("task.crop", "64", r"expected tuple\[int, int\]"),
        ("precision", "half", "float32"),
        ("optimizer", "sgd", "expected Optimizer"),
    ],
)
def test_a_wrong_setting_is_named(path, text, message):
    with pytest.raises(InputError, match=message):
        override(CONFIG, {path: text})


def test_the_published_schedules():
    flow = Optimizer(2e-4, 2e-5, "polynomial")
    assert learning_rate(flow, 30, 100, 2) == pytest.approx(2e-5 + 1.8e-4 * 0.7**0.9)
    faz = Optimizer(5e-5, warmup=0.005, per_epoch=True)
    rates = [learning_rate(faz, step, 10_000, 10) for step in (0, 9, 20, 5009)]
    rise = 1e-7 + (5e-5 - 1e-7) * (1 - math.cos(0.4 * math.pi)) / 2
    assert rates == pytest.approx([1e-7, 1e-7, rise, 2.5e-5])


def test_l2_passes_through_adam_and_decoupled_decay_spares_biases():
    params = {"kernel": np.full((1, 1), 3.0), "bias": np.full(1, 3.0)}

    def updates(**decay):
        adam = transformation(Optimizer(**decay))
        steps, _ = adam.update({k: 0 * v for k, v in params.items()}, adam.init(params), params)
        return steps["kernel"].item(), steps["bias"].item()

    assert updates(l2=0.1) == pytest.approx((1, 1), rel=1e-4)
    assert updates(weight_decay=0.1) == pytest.approx((0.3, 0))


def test_only_scans_without_a_vessel_mask_get_the_starting_models():
    class Start:
        def predict_pixels(self, image):
            return Prediction({"vessels": image / 255})

    scans = Pairs(0, [8, 8])
    scans[1]["vessels"] = scans[1]["valid"]
    task = Flow(vessel_weight=1.0)
    source = WithOwnMaps(scans, Start(), list(task.retained))
    own, given = task.prepare(source[0]), task.prepare(source[1])
    np.testing.assert_array_equal(own["vessels"], scans[0]["image"] > 127.5)
    np.testing.assert_array_equal(given["vessels"], scans[1]["valid"])
    assert own["has_vessels"] and "own_vessels" not in source[1]
    assert source[1]["vessels"] is scans[1]["valid"] and len(source) == 2


def test_sets_are_drawn_in_their_shares_and_each_pass_is_a_new_shuffle():
    examples = Prepared(Flow(crop=(16, 16)), {"a": Pairs(0, [9] * 7), "b": Pairs(1, [30] * 3)})
    batches = Batches(examples, {"a": 1, "b": 3}, size=4, seed=0)
    draws = [batches.draw(number) for number in range(2400)]
    assert collections.Counter(name for name, _ in draws[:40]) == {"a": 10, "b": 30}
    passes = np.reshape([index for name, index in draws if name == "a"][:595], (-1, 7))
    assert (np.sort(passes) == np.arange(7)).all() and len(np.unique(passes, axis=0)) > 70

    padded = batches.example([name for name, _ in draws].index("a"))
    assert padded["valid"][:9].any() and not padded["valid"][9:].any()
    np.testing.assert_array_equal(padded["image"][9], padded["image"][8])
    reseeded = Batches(examples, {"a": 1, "b": 3}, size=4, seed=1)
    assert not np.array_equal(reseeded(5)["image"], batches(5)["image"])
