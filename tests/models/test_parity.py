"""The full-size network against what the published PyTorch code computes with the same weights."""

import pathlib

import jax
import numpy as np
import pytest
from flax import traverse_util

import octaflow_jax
from octaflow_jax import models
from octaflow_jax.inference import published
from octaflow_jax.inference.folder import SavedModel
from octaflow_jax.tasks.flow import Flow
from octaflow_jax.tasks.flow_scores import flip_blend, flow_scores
from tests.reference import checkpoint, rule_weights

EXPECTED = dict(np.load(pathlib.Path(rule_weights.__file__).with_name("expected.npz")))
METRICS = ["silog", "abs_rel", "log10", "rmse", "sq_rel", "rmse_log", "delta1", "delta2", "delta3"]
IMAGE, LABEL = EXPECTED["image"], EXPECTED["odt"] / np.float32(1000)


def relative_error(actual, expected):
    return np.abs(actual - expected).max() / np.abs(expected).max()


def norm_as_pytorch_sums_it(tensor):
    """The expected norms were added up in eight float32 lanes, which loses 5e-4 over 7 M values."""
    axes = (3, 2, 0, 1) if tensor.ndim == 4 else None
    squares = np.square(np.asarray(tensor)).transpose(axes).ravel()
    lanes = np.pad(squares, (0, -squares.size % 8)).reshape(-1, 8)
    return np.sqrt(lanes.cumsum(0, dtype=np.float32)[-1].sum())


@pytest.fixture(scope="module")
def tensors():
    return rule_weights.state_dict()


@pytest.fixture(scope="module")
def saved(tensors):
    params = published.import_parameters(tensors, published.parameter_shapes(), "rule weights")
    return SavedModel("octaflow", {}, {"params": params}, "flow")


def test_parameter_counts(saved):
    params = saved.variables["params"]
    assert sum(leaf.size for leaf in jax.tree.leaves(params)) == 206_854_630
    assert sum(leaf.size for leaf in jax.tree.leaves(params["encoder"])) == 27_520_698


def test_output_blend_and_metrics(saved):
    model = octaflow_jax.Model(saved)
    speed = model.predict(IMAGE).speed
    blend = flip_blend(speed, model.predict(IMAGE[:, ::-1]).speed[:, ::-1])
    assert relative_error(speed, EXPECTED["speed"]) < 1e-4
    assert relative_error(blend, EXPECTED["speed_flip_blend"]) < 1e-4
    scores = flow_scores(blend, LABEL)
    np.testing.assert_allclose([scores[name] for name in METRICS], EXPECTED["metrics"], rtol=1e-4)


def test_bfloat16_output(saved):
    speed = octaflow_jax.Model(saved, "bfloat16").predict(IMAGE).speed
    assert 1e-5 < relative_error(speed, EXPECTED["speed"]) < 1e-2


def test_loss_and_gradient_norms(saved):
    network, task = models.build("octaflow"), Flow()
    params = traverse_util.flatten_dict(saved.variables["params"], sep=".")
    paths = {published.published_name(path): path for path in params}
    chosen = {paths[name]: params[paths[name]] for name in EXPECTED["grad_names"]}

    def loss(chosen, params):
        variables = {"params": traverse_util.unflatten_dict(params | chosen, sep=".")}
        outputs = network.apply(variables, IMAGE[None].astype(np.float32), train=True)
        batch = {"speed": LABEL[None], "valid": np.ones((1, *LABEL.shape), bool)}
        return task.loss(task.loss_sums(outputs, batch))["log"]

    value, gradients = jax.jit(jax.value_and_grad(loss))(chosen, params)
    norms = [norm_as_pytorch_sums_it(gradients[path]) for path in chosen]
    np.testing.assert_allclose(value, EXPECTED["loss"], rtol=1e-4)
    np.testing.assert_allclose(norms, EXPECTED["grad_norms"], rtol=1e-4)


def test_a_published_checkpoint_converts_and_predicts(tensors, tmp_path, octaflow):
    pytest.importorskip("torch")
    checkpoint.save(tensors | checkpoint.ignored_tensors(), tmp_path / "model-best")
    assert octaflow("convert", tmp_path / "model-best", "--out", tmp_path / "model")[0] == 0
    speed = octaflow_jax.load_model(tmp_path / "model").predict(IMAGE).speed
    assert relative_error(speed, EXPECTED["speed"]) < 1e-4
    for large in (tmp_path / "model-best", tmp_path / "model" / "weights.safetensors"):
        large.unlink()
