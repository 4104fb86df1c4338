"""Imports OCTA-Flow's published checkpoints. Their tensor names appear in this file alone."""

import os
import re
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from flax import traverse_util

from octaflow_jax import io, models
from octaflow_jax.errors import InputError
from octaflow_jax.inference import folder
from octaflow_jax.inference.tensor_files import Tensors, read_tensors

# Applied in order, to a parameter's path with its parts joined by dots.
_RENAMES: list[tuple[str, Any]] = [
    (r"^encoder\.embed\.", "backbone.patch_embed.proj."),
    (r"^encoder\.embed_norm", "backbone.patch_embed.norm"),
    (r"^encoder\.stage(\d)_block", r"backbone.layers.\1.blocks."),
    (r"^encoder\.stage(\d)_norm", r"backbone.norm\1"),
    (r"^encoder\.merge(\d)", lambda m: f"backbone.layers.{int(m[1]) - 1}.downsample"),
    (r"downsample_norm", "downsample.norm"),
    (r"downsample\.kernel", "downsample.reduction.kernel"),
    (r"^fusion\.window", "self_attn_w_"),
    (r"^fusion\.gate", "gate_conv"),
    (r"^fusion\.out", "proj_self_attn"),
    (r"^decode", "crf"),
    (r"^cross(\d)", lambda m: f"cross_attention_{int(m[1]) + 1}_{m[1]}"),
    (r"^merge(\d)", lambda m: f"proj_{int(m[1]) + 1}{m[1]}"),
    (r"^head\.features_", "proj_e0."),
    (r"^head", "disp_head1.conv1"),
    (r"\.features\.", ".proj_x."),
    (r"\.values\.", ".proj_v."),
    (r"^(\w+)\.norm\.", r"\1.norm_crf."),
    (r"\.block(\d)", r".crf_layer.blocks.\1"),
    (r"attention_norm", "norm1"),
    (r"mlp_norm", "norm2"),
    (r"\.attention\.out", ".attn.proj"),
    (r"\.attention\.position_bias", ".attn.relative_position_bias_table"),
    (r"^(backbone.*)\.attention\.(query|key|value).", r"\1.attn.qkv."),
    (r"\.attention\.(query|key).", ".attn.qk."),
    (r"\.expand", ".mlp.fc1"),
    (r"\.contract", ".mlp.fc2"),
    (r"\.(kernel|scale)$", ".weight"),
]
_IGNORED = re.compile(r"^(crf0|decoder)\.|\.(relative_position_index|attn_mask)$")
_PROJECTIONS = ("query", "key", "value")


def published_name(path: str) -> str:
    """The checkpoint tensor that holds the parameter at a dotted path."""
    for pattern, replacement in _RENAMES:
        path = re.sub(pattern, replacement, path)
    return path


def parameter_shapes(**options: Any) -> dict[str, Any]:
    network = models.build("octaflow", **options)
    blank = np.zeros((1, 32, 32), np.float32)
    return jax.eval_shape(network.init, jax.random.key(0), blank)["params"]


def import_parameters(
    tensors: Tensors,
    shapes: dict[str, Any],
    source: object,
    name_of: Callable[[str], str] = published_name,
) -> dict[str, Any]:
    """Parameters like `shapes` from published tensors; every one that does not fit is named."""
    params, problems, used = {}, {}, set()
    for path, leaf in traverse_util.flatten_dict(shapes, sep=".").items():
        name = name_of(path)
        used.add(name)
        shape, axes = _layout(path, leaf.shape)
        # Queries, keys and values are published as one tensor, with a letter for each.
        joined = re.search(r"\.attn\.(qkv?)\.", name)
        parts = len(joined[1]) if joined else 1
        part = next((i for i, p in enumerate(_PROJECTIONS) if f".attention.{p}" in path), 0)
        expected = (parts * shape[0], *shape[1:])
        if name not in tensors:
            problems[name] = "is missing"
        elif tensors[name].shape != expected:
            problems[name] = f"has shape {tensors[name].shape}, not {expected}"
        elif not np.isfinite(tensors[name]).all():
            problems[name] = "holds NaN or infinity"
        else:
            tensor = np.split(tensors[name], parts)[part].transpose(axes).reshape(leaf.shape)
            params[path] = np.ascontiguousarray(tensor, np.float32)
    extra = [name for name in tensors if name not in used and not _IGNORED.search(name)]
    problems |= dict.fromkeys(extra, "is not part of the network")
    if problems:
        lines = "".join(f"\n  {name} {problem}" for name, problem in problems.items())
        raise InputError(f"{source}: {len(problems)} tensors do not fit the network:{lines}")
    return traverse_util.unflatten_dict(params, sep=".")


def _layout(path: str, shape: tuple[int, ...]) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """A parameter's shape in PyTorch, and the transposition that brings it to ours."""
    if path == "encoder.embed.kernel":
        return (shape[1], 3, 4, 4), (3, 2, 1, 0)
    if len(shape) == 4:
        return (shape[3], shape[2], *shape[:2]), (2, 3, 1, 0)
    if path.endswith("kernel"):
        return shape[::-1], (1, 0)
    return shape, tuple(range(len(shape)))


def convert(
    checkpoint: str | os.PathLike[str], out: str | os.PathLike[str], **options: Any
) -> None:
    """Writes a model folder from a PyTorch, safetensors or `.npz` file of published tensors.

    Args:
        checkpoint: The file. The number of fusion branches is read from it.
        out: The folder to write, which must not hold a model yet.
        **options: `width`, `depths` or `decoder_width`, if they are not the published ones.
    """
    if (io.as_path(out) / folder.DESCRIPTION).exists():
        raise InputError(f"{out}: holds a model already; choose another folder")
    tensors = read_tensors(checkpoint)
    windows = [int(m[1]) for name in tensors if (m := re.match(r"self_attn_w_(\d+)\.", name))]
    options = {"branches": max([7, *windows]) // 2} | options
    params = import_parameters(tensors, parameter_shapes(**options), checkpoint)
    note = "Converted from an OCTA-Flow checkpoint, whose training images are not recorded."
    info = {"converted_from": io.as_path(checkpoint).name}
    saved = folder.SavedModel("octaflow", options, {"params": params}, "flow", note=note, info=info)
    folder.save_model(out, saved)
