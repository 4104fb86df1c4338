"""OCTA-Net and the FAZ network against their published sizes and direct NumPy calculations."""

import chex
import jax
import numpy as np
import pytest
import safetensors.numpy
from flax import traverse_util
from scipy import ndimage, special

from octaflow_jax import models
from octaflow_jax.errors import InputError
from octaflow_jax.inference.pretrained import resnet_trunk
from octaflow_jax.models.faznet import resize_aligned
from octaflow_jax.models.network import DEVICE_AXIS
from octaflow_jax.models.propagation import Refinement, propagate
from octaflow_jax.models.resnest import SplitAttention
from octaflow_jax.models.resnet import ResNet

TINY = {"width": 8, "depths": (1, 1, 1, 1)}
IMAGES = np.random.default_rng(0).uniform(0, 255, (2, 48, 32)).astype(np.float32)


def shapes(module, *inputs):
    return jax.eval_shape(module.init, jax.random.key(0), *inputs)


def count(tree):
    return sum(leaf.size for leaf in jax.tree.leaves(tree))


def random_variables(module, *inputs):
    """Every tensor random, the statistics too, at sizes that keep activations near 1."""
    rng = np.random.default_rng(1)

    def draw(path, leaf):
        if path[-1].key in ("var", "scale"):
            return rng.uniform(0.7, 1.3, leaf.shape).astype(np.float32)
        spread = np.prod(leaf.shape[:-1]) ** -0.5 if leaf.ndim > 1 else 0.2
        return rng.normal(0, spread, leaf.shape).astype(np.float32)

    return jax.tree.map_with_path(draw, shapes(module, *inputs))


def convolve(x, layer):
    kernel = layer["kernel"]
    margin = len(kernel) // 2
    x = np.pad(x, [(0, 0), (margin, margin), (margin, margin), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(x, kernel.shape[:2], (1, 2))
    return np.einsum("bhwiyx,yxio->bhwo", windows, kernel) + layer.get("bias", 0)


def normed_relu(x, variables, *path):
    norm, stats = variables["params"], variables["batch_stats"]
    for name in (*path, "norm"):
        norm, stats = norm[name], stats[name]
    x = (x - stats["mean"]) / np.sqrt(stats["var"] + 1e-5)
    return np.maximum(x * norm["scale"] + norm["bias"], 0)


def aligned(x, shape):
    return ndimage.zoom(x, (1, shape[0] / x.shape[1], shape[1] / x.shape[2], 1), order=1)


def test_parameter_counts_are_the_published_ones():
    octanet = shapes(models.build("octanet"), IMAGES)["params"]
    assert {name: count(part) for name, part in octanet["coarse"].items()} == {
        "encoder": 25_433_664,
        "pixel": 45_999_969,
        "centreline": 2_396_257,
    }
    assert (count(octanet["coarse"]), count(octanet["fine"])) == (73_829_890, 96_594)
    assert count(shapes(models.build("faznet"), IMAGES)["params"]) == 26_273_732


@pytest.mark.parametrize(
    ("name", "parameters", "gflop"), [("octanet", 73_926_484, 140), ("faznet", 26_273_732, 529)]
)
def test_the_speed_baselines_do_the_published_work(name, parameters, gflop):
    torch = pytest.importorskip("torch")
    from torch.utils.flop_counter import FlopCounterMode

    from benchmarks.torch_retinal import NETWORKS

    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        network = NETWORKS[name]().eval()
        assert network(torch.zeros(1, 304, 304)).shape == (1, 304, 304)
    assert sum(tensor.numel() for tensor in network.parameters()) == parameters
    assert round(counter.get_total_flops() / 1e9) == gflop


@pytest.mark.parametrize("groups", [1, 2])
def test_split_attention_matches_numpy(groups):
    x = np.random.default_rng(2).normal(size=(2, 5, 6, 8)).astype(np.float32)
    module = SplitAttention(groups, use_bias=True)
    variables = random_variables(module, x)
    p = variables["params"]

    def dense(name, values):
        parts = enumerate(np.split(values, groups, -1))
        return np.hstack(
            [v @ p[f"{name}{i}"]["kernel"] + p[f"{name}{i}"]["bias"] for i, v in parts]
        )

    parts = [convolve(v, p["split"][f"conv{i}"]) for i, v in enumerate(np.split(x, 2 * groups, -1))]
    u = normed_relu(np.concatenate(parts, -1), variables, "split")
    summary = (u[..., :8] + u[..., 8:]).mean((1, 2))
    logits = dense("excite", normed_relu(dense("squeeze", summary), variables))
    expected, size = np.empty_like(x), 8 // groups
    for channel in range(8):
        first = 2 * size * (channel // size) + channel % size
        a = special.expit(logits[:, first] - logits[:, first + size])[:, None, None]
        expected[..., channel] = a * u[..., channel] + (1 - a) * u[..., 8 + channel]
    chex.assert_trees_all_close(jax.jit(module.apply)(variables, x), expected, atol=1e-5)


def test_statistics_are_shared_across_devices_and_a_batch_of_one_is_refused():
    x = np.random.default_rng(3).normal(size=(4, 5, 6, 8)).astype(np.float32)
    variables = random_variables(SplitAttention(), x)

    def train(shard):
        return SplitAttention(train=True).apply(variables, shard, mutable=["batch_stats"])

    mapped = jax.jit(jax.vmap(train, axis_name=DEVICE_AXIS))
    (whole, stats), (spread, spread_stats) = mapped(x[None]), mapped(x[:, None])
    chex.assert_trees_all_close(spread[:, 0], whole[0], atol=1e-4)
    first, last = (jax.tree.map(lambda v: v[-1], s) for s in (stats, spread_stats))
    chex.assert_trees_all_close(first, last, atol=1e-5)
    with pytest.raises(InputError, match="batch of 1"):
        mapped(x[None, :1])


@pytest.mark.parametrize("side", [3, 5])
def test_propagation_matches_numpy(side):
    rng = np.random.default_rng(4)
    values, weights = rng.random((1, 4, 6)), rng.random((1, 4, 6, side**2))
    expected = np.zeros((1, 4, 6))
    for y, x, dy, dx in np.ndindex(4, 6, side, side):
        row, column = y + dy - side // 2, x + dx - side // 2
        if 0 <= row < 4 and 0 <= column < 6:
            expected[0, y, x] += weights[0, y, x, side * dy + dx] * values[0, row, column]
    np.testing.assert_allclose(jax.jit(propagate)(values, weights), expected, rtol=1e-5)


def test_the_fine_stage_starts_near_the_larger_coarse_map():
    image, pixel, centreline = np.random.default_rng(5).random((3, 1, 8, 8), np.float32)
    start = jax.jit(Refinement(8).init_with_output)
    refined, _ = start(jax.random.key(0), image, pixel, centreline)
    weights = special.softmax(4 * (np.arange(9) == 4)).reshape(1, 3, 3)
    blurred = [ndimage.correlate(m, weights, mode="constant") for m in (pixel, centreline)]
    np.testing.assert_allclose(refined, np.maximum(*blurred), atol=2e-3)


def test_the_branches_share_the_first_three_encoder_levels_only():
    network = models.build("octanet", **TINY)
    variables = random_variables(network, IMAGES)
    apply = jax.jit(network.apply)
    before = apply(variables, IMAGES)

    def moved_by(part):
        flat = traverse_util.flatten_dict(variables, sep="/")
        changed = {k: 1.5 * v for k, v in flat.items() if k.startswith(f"params/{part}")}
        after = apply(traverse_util.unflatten_dict(flat | changed, sep="/"), IMAGES)
        return {name for name in ("pixel", "centreline") if (after[name] != before[name]).any()}

    for level in ("stem", "stage0", "stage1"):
        assert moved_by(f"coarse/encoder/{level}") == {"pixel", "centreline"}
    for part in ("encoder/stage2", "encoder/stage3", "pixel"):
        assert moved_by(f"coarse/{part}") == {"pixel"}
    assert moved_by("coarse/centreline") == {"centreline"}
    assert moved_by("fine") == set()
    larger = np.maximum(before["pixel"], before["centreline"])
    assert (before["vessels"] <= ndimage.maximum_filter(larger, (1, 3, 3)) + 1e-6).all()


def test_the_faz_network_equals_its_unfused_definition():
    """Each stream goes through the one trunk and pyramid alone; then the gate votes."""
    images = np.stack([IMAGES[:, :19, :22], IMAGES[:, 19:38, :22], IMAGES[:, 29:, 10:]], -1)
    network = models.build("faznet", slabs=3, **TINY)
    variables = random_variables(network, images)
    p = variables["params"]
    trunk = jax.jit(ResNet(**TINY).apply)

    def block(name, x):
        return normed_relu(convolve(x, p[name]["conv"]), variables, name)

    names = enumerate(("random", "xavier", "he"))
    firsts = [block(name, images[..., i, None] / 255) for i, name in names]
    streams = []
    for first in firsts:
        levels = [first, *trunk({kind: tree["trunk"] for kind, tree in variables.items()}, first)]
        q = convolve(levels[4], p["lateral4"])
        for j in (3, 2, 1, 0):
            q = aligned(q, levels[j].shape[1:3]) + convolve(levels[j], p[f"lateral{j}"])
        streams.append(q)
    hidden = block("gate2", block("gate1", block("gate0", np.concatenate(firsts, -1))))
    gate = special.softmax(convolve(hidden, p["gate_logits"]), -1)
    voted = sum(gate[..., i, None] * stream for i, stream in enumerate(streams))
    logits = convolve(block("head", voted), p["out"])[..., 0]

    outputs = jax.jit(network.apply)(variables, images)
    np.testing.assert_allclose(outputs["gate"].sum(-1), 1, atol=1e-6)
    expected = {"gate": gate, "faz_logits": logits, "faz": special.expit(logits)}
    chex.assert_trees_all_close(outputs, expected, atol=1e-4)


def test_the_first_blocks_have_three_initialisations():
    init = models.build("faznet", depths=(1,)).init
    names = "random", "xavier", "he"

    @jax.jit
    def spreads(key):
        params = init(key, IMAGES)["params"]
        return [params[name]["conv"]["kernel"].std() for name in names]

    expected = 1, (2 / (9 + 9 * 64)) ** 0.5, (2 / 9) ** 0.5
    np.testing.assert_allclose(spreads(jax.random.key(0)), expected, rtol=0.1)


def test_resizing_aligns_the_corners():
    ramp = np.arange(3, dtype=np.float32).reshape(1, 1, 3, 1)
    resized = resize_aligned(ramp, (2, 5))[0, :, :, 0]
    np.testing.assert_allclose(resized, [[0, 0.5, 1, 1.5, 2]] * 2)


def test_imagenet_weights_go_to_the_trunk(tmp_path):
    rng = np.random.default_rng(6)
    kernels = {"conv1": (4, 4, 1, 1), "conv2": (4, 4, 3, 3), "conv3": (16, 4, 1, 1)}
    sizes = {f"{name}.weight": shape for name, shape in kernels.items()}
    sizes["downsample.0.weight"] = (16, 4, 1, 1)
    for norm, size in {"bn1": 4, "bn2": 4, "bn3": 16, "downsample.1": 16}.items():
        sizes |= {f"{norm}.{leaf}": (size,) for leaf in ("weight", "bias", "running_var")}
    tensors = {f"layer1.0.{k}": rng.random(shape, np.float32) for k, shape in sizes.items()}
    file = tmp_path / "resnet.safetensors"
    safetensors.numpy.save_file(tensors | {"fc.bias": np.zeros(9, np.float32)}, file)

    block = resnet_trunk(file, width=4, depths=(1,))["trunk"]["stage0_0"]
    kernel = tensors["layer1.0.conv2.weight"].transpose(2, 3, 1, 0)
    np.testing.assert_array_equal(block["spatial"]["conv"]["kernel"], kernel)
    scale = tensors["layer1.0.downsample.1.weight"]
    np.testing.assert_array_equal(block["shortcut"]["norm"]["scale"], scale)
    with pytest.raises(InputError, match=r"layer1\.0\.conv1\.weight has shape"):
        resnet_trunk(file, width=8, depths=(1,))
