"""The fast forms against direct calculations."""

import functools
import itertools

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import signal, special

from octaflow_jax.inference import compilation
from octaflow_jax.models import products, resizing, winograd
from octaflow_jax.models.detail import Detail, PixelConv
from octaflow_jax.models.layers import DERIVED, Conv
from octaflow_jax.models.newcrfs import average_pool
from octaflow_jax.models.speed_head import FoldedHead
from octaflow_jax.models.window_block import WindowAttention, WindowBlock, block_class


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def random_variables(module, *inputs, scale=0.2):
    leaves, tree = jax.tree.flatten(jax.eval_shape(module.init, jax.random.key(0), *inputs))
    return tree.unflatten([scale * normal(*like.shape, seed=i) for i, like in enumerate(leaves)])


def gradients(product, *shapes):
    loss = jax.grad(lambda x, kernel: jnp.sin(product(x, kernel)).sum(), (0, 1))
    return jax.jit(loss)(*(normal(*shape) for shape in shapes))


def convolved(x, kernel):
    padded = np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
    outputs = [signal.correlate(padded, k[None], "valid") for k in np.moveaxis(kernel, -1, 0)]
    return np.concatenate(outputs, -1)


@pytest.mark.parametrize("tile, shape", [(2, (5, 6)), (4, (7, 9)), (4, (1, 4)), (4, (27, 200))])
def test_winograd_is_a_convolution(tile, shape):
    x, kernel = normal(2, *shape, 3), normal(3, 3, 3, 4)
    apply = jax.jit(
        lambda x, k: winograd.convolve(x, winograd.transform_kernel(k, tile), tile, "f")
    )
    chex.assert_trees_all_close(apply(x, kernel), convolved(x, kernel), atol=1e-4)


@pytest.mark.parametrize(
    "cpu, dtype, tolerance", [(True, "float32", 1e-4), (False, "bfloat16", 0.1)]
)
def test_a_wide_convolution_in_each_form(monkeypatch, cpu, dtype, tolerance):
    monkeypatch.setattr(products, "on_cpu", lambda: cpu)
    layer, x = Conv(96, dtype=dtype), normal(1, 5, 6, 96)
    variables = random_variables(layer, x, scale=0.05)
    y, derived = jax.jit(lambda v: layer.apply(v, x, mutable=[DERIVED]))(variables)
    expected = convolved(x, variables["params"]["kernel"]) + variables["params"]["bias"]
    chex.assert_trees_all_close(np.float32(y), expected, atol=tolerance)
    if cpu:  # Once derived, the kernel itself is not read.
        variables["params"]["kernel"] *= 0
        chex.assert_trees_all_close(jax.jit(layer.apply)(variables | derived, x), y, atol=1e-5)


def test_a_convolution_of_packed_pixels():
    layer, x = PixelConv(5), normal(2, 6, 8, 3)
    variables = random_variables(layer, resizing.unshuffle(x))
    y = resizing.shuffle(jax.jit(layer.apply)(variables, resizing.unshuffle(x)))
    expected = convolved(x, variables["params"]["kernel"]) + variables["params"]["bias"]
    chex.assert_trees_all_close(y, expected, atol=1e-5)


def test_a_fresh_detail_stage_changes_nothing():
    image, logits = normal(1, 3, 4, 4), normal(1, 3, 4, 12)
    found, _ = jax.jit(Detail(8).init_with_output)(jax.random.key(0), image, logits)
    chex.assert_trees_all_equal(found, logits)


def test_the_folded_head_is_two_convolutions_up_to_the_border():
    head, x = FoldedHead(6), normal(2, 4, 5, 3)
    variables = random_variables(head, x)
    p = variables["params"]
    features = convolved(x, p["features_kernel"]) + p["features_bias"]
    expected = convolved(features, p["kernel"]) + p["bias"], features
    chex.assert_trees_all_close(jax.jit(head.apply)(variables, x), expected, atol=1e-5)


@pytest.mark.parametrize("factor", [2, 4, 32])
def test_enlarging_is_bilinear(factor):
    x = normal(2, 1, 3, 2)
    expected = jax.image.resize(x, (2, factor, 3 * factor, 2), "linear")
    chex.assert_trees_all_close(resizing.enlarge(x, factor), expected, atol=1e-6)


def test_pixel_shuffle():
    shuffled = resizing.shuffle(jnp.arange(8).reshape(1, 1, 1, 8))
    assert shuffled[0].transpose(2, 0, 1).tolist() == [[[0, 1], [2, 3]], [[4, 5], [6, 7]]]


def test_pooling_cells_take_every_pixel_that_they_touch():
    x = jnp.arange(5.0).reshape(1, 1, 5, 1)
    chex.assert_trees_all_close(
        average_pool(x, 3)[0, 0, :, 0], np.float32([0.5, 2, 3.5]), atol=1e-6
    )


@pytest.mark.parametrize("cpu", [True, False])
@pytest.mark.parametrize("window, shift, given", [(3, 0, False), (3, 1, True), (5, 2, False)])
def test_window_attention_token_by_token(monkeypatch, cpu, window, shift, given):
    monkeypatch.setattr(products, "on_cpu", lambda: cpu)
    x, values = normal(1, 4, 7, 64), normal(1, 4, 7, 64, seed=1) if given else None
    layer = WindowAttention(window, shift, jnp.float32)
    variables = random_variables(layer, x, values)
    p = variables["params"]

    padding = [(0, -4 % window), (0, -7 % window), (0, 0)]
    padded = np.pad(x[0], padding)
    q, k = (padded @ p[name]["kernel"] + p[f"{name}_bias"] for name in ("query", "key"))
    v = np.pad(values[0], padding) if given else padded @ p["value"]["kernel"] + p["value_bias"]
    tokens = np.array(list(np.ndindex(padded.shape[:2])))
    cell = (tokens - shift) // window
    mixed = np.zeros((4, 7, 64))
    for row, col, head in itertools.product(range(4), range(7), range(2)):
        rows, cols = tokens[(cell == (np.array([row, col]) - shift) // window).all(1)].T
        part = slice(32 * head, 32 * head + 32)
        offset = (row - rows + window - 1) * (2 * window - 1) + col - cols + window - 1
        logits = (
            k[rows, cols, part] @ q[row, col, part] / 32**0.5 + p["position_bias"][offset, head]
        )
        mixed[row, col, part] = special.softmax(logits) @ v[rows, cols, part]
    expected = mixed @ p["out"]["kernel"] + p["out"]["bias"]
    chex.assert_trees_all_close(jax.jit(layer.apply)(variables, x, values)[0], expected, atol=1e-4)


def test_stochastic_depth_belongs_to_each_example():
    block, x = WindowBlock(3, False, drop_path=0.5), np.repeat(normal(1, 3, 3, 32), 200, 0)
    variables, keys = random_variables(block, x), jax.random.split(jax.random.key(0), 200)
    apply = jax.jit(block.apply)
    y = np.asarray(apply(variables, x, None, keys))
    assert (y == x).all((1, 2, 3)).mean() == pytest.approx(0.25, abs=0.08)
    chex.assert_trees_all_close(apply(variables, x, None, keys[::-1]), y[::-1], atol=1e-5)


@pytest.mark.parametrize("shapes", [((2, 3, 4, 5), (5, 6)), ((2, 4, 6), (2, 6, 5))])
@pytest.mark.parametrize("dtype, tolerance", [("float32", 1e-5), ("bfloat16", 0.2)])
def test_the_products_own_gradients(shapes, dtype, tolerance):
    expected = gradients(functools.partial(jnp.matmul, precision="highest"), *shapes)
    ours = gradients(functools.partial(products.matmul, dtype=dtype), *shapes)
    chex.assert_trees_all_close(ours, expected, atol=tolerance)


@pytest.mark.parametrize("rows", [1, 2053, 6000])
def test_outer_products_are_summed_over_every_run_of_rows(rows):
    a, b = normal(rows, 3), normal(rows, 2)
    chex.assert_trees_all_close(products.outer_sum(a, b, "float32"), a.T @ b, atol=1e-3)


@pytest.mark.parametrize(
    "size, tile, shape", [(3, 0, (5, 6)), (5, 0, (7, 2)), (3, 2, (5, 6)), (3, 4, (9, 490))]
)
def test_the_convolutions_own_gradients(size, tile, shape):
    def plain(x, kernel):
        layout = "NHWC", "HWIO", "NHWC"
        return jax.lax.conv_general_dilated(
            x, kernel, (1, 1), "SAME", dimension_numbers=layout, precision="highest"
        )

    def ours(x, kernel):
        if tile:
            return winograd.convolve(x, winograd.transform_kernel(kernel, tile), tile, "float32")
        return products.convolve(x, kernel, "float32")

    shapes = (2, *shape, 3), (size, size, 3, 4)
    for found, expected in zip(gradients(ours, *shapes), gradients(plain, *shapes), strict=True):
        chex.assert_trees_all_close(found, expected, atol=1e-4 * np.abs(expected).max())


@pytest.mark.skipif(not products.on_cpu(), reason="it is about the CPU's schedule")
def test_training_keeps_little_more_than_the_dense_products_of_each_block():
    def working_bytes(depth):
        blocks = nn.Sequential([block_class(False)(7, False) for _ in range(depth)])
        variables = jax.eval_shape(blocks.init, jax.random.key(0), x)
        step = jax.jit(jax.grad(lambda v, x: jnp.square(blocks.apply(v, x)).sum()))
        compiled = step.lower(variables, x).compile(compilation.options(training=True))
        return compiled.memory_analysis().temp_size_in_bytes

    x = normal(1, 56, 56, 32)
    assert working_bytes(3) - working_bytes(1) < 2 * 12 * x.nbytes  # Nine such maps are needed.
