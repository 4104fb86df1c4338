"""Conversion of small checkpoints; `test_parity` converts one of full size."""

import pathlib

import chex
import numpy as np
import pytest
import safetensors.numpy
from flax import traverse_util

import octaflow_jax
from octaflow_jax import InputError
from octaflow_jax.inference import pretrained, published
from octaflow_jax.inference.folder import read_model
from octaflow_jax.inference.tensor_files import read_tensors
from tests.reference import checkpoint, rule_weights

SMALL = {"width": 32, "depths": (1, 1, 1, 1), "decoder_width": 256}


def small_tensors(**options):
    shapes = traverse_util.flatten_dict(published.parameter_shapes(**SMALL, **options), sep=".")
    joined = {}
    for path, leaf in shapes.items():
        joined.setdefault(published.published_name(path), []).append(
            published._layout(path, leaf.shape)[0]
        )
    return {
        name: rule_weights.tensor(name, (len(parts) * parts[0][0], *parts[0][1:]))
        for name, parts in joined.items()
    }


@pytest.fixture(scope="module")
def tensors():
    return small_tensors(branches=4)


@pytest.mark.parametrize("kind", ["npz", "safetensors", "torch"])
def test_each_kind_of_file_is_told_by_content(tensors, tmp_path, kind):
    path = tmp_path / "checkpoint"
    if kind == "npz":
        with path.open("wb") as file:
            np.savez(file, **tensors)
    elif kind == "safetensors":
        safetensors.numpy.save_file(tensors, path)
    else:
        pytest.importorskip("torch")
        checkpoint.save(tensors, path)
    chex.assert_trees_all_equal(read_tensors(path), tensors)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match="checkpoint: not"):
        read_tensors(path)


def test_branches_are_counted_and_a_model_is_never_replaced(tensors, tmp_path):
    np.savez(tmp_path / "a.npz", **tensors)
    octaflow_jax.convert(tmp_path / "a.npz", tmp_path / "model", **SMALL)
    saved = read_model(tmp_path / "model")
    assert saved.options["branches"] == 4
    key = saved.variables["params"]["fusion"]["window9"]["block1"]["attention"]["key"]["kernel"]
    assert (key == tensors["self_attn_w_9.crf_layer.blocks.1.attn.qk.weight"][256:].T).all()
    with pytest.raises(InputError, match="holds a model already"):
        octaflow_jax.convert(tmp_path / "a.npz", tmp_path / "model", **SMALL)


def test_every_tensor_that_does_not_fit_is_named(tensors, tmp_path):
    faulty = {name: value for name, value in tensors.items() if name != "proj_32.bias"}
    faulty |= {
        "surplus": np.ones(1),
        "gate_conv.bias": np.ones(9),
        "proj_21.bias": np.full(32, np.nan),
    }
    np.savez(tmp_path / "a.npz", **faulty)
    with pytest.raises(InputError) as raised:
        octaflow_jax.convert(tmp_path / "a.npz", tmp_path / "model", **SMALL)
    assert {line.strip() for line in str(raised.value).splitlines()[1:]} == {
        "proj_32.bias is missing",
        "surplus is not part of the network",
        "gate_conv.bias has shape (9,), not (4,)",
        "proj_21.bias holds NaN or infinity",
    }
    assert not (tmp_path / "model").exists()


def test_other_objects_in_a_pytorch_file_are_refused(tmp_path):
    torch = pytest.importorskip("torch")
    torch.save({"model": {}, "folder": pathlib.Path("data")}, tmp_path / "a.pth")
    with pytest.raises(InputError, match="never loaded"):
        read_tensors(tmp_path / "a.pth")


def test_an_imagenet_encoder_as_timm_names_it(tensors, tmp_path):
    timm = {"norm.weight": np.ones(256, np.float32), "head.fc.bias": np.ones(1000, np.float32)}
    for name, value in tensors.items():
        if name.startswith(("backbone.layers", "backbone.patch_embed")):
            for stage in (2, 1, 0):
                name = name.replace(f"{stage}.downsample", f"{stage + 1}.downsample")
            timm[name.removeprefix("backbone.")] = value
    safetensors.numpy.save_file(timm, tmp_path / "swin.safetensors")
    encoder = pretrained.swin_encoder(tmp_path / "swin.safetensors", **SMALL)["encoder"]
    assert (encoder["merge1"]["kernel"] == timm["layers.1.downsample.reduction.weight"].T).all()
    assert (encoder["stage2_norm"]["scale"] == 1).all() and not encoder["stage2_norm"]["bias"].any()
