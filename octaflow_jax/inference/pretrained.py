"""ImageNet weights for the Swin encoder and for the FAZ network's ResNet-50 trunk."""

import os
import re
from typing import Any

import jax
import numpy as np

from octaflow_jax.inference import published
from octaflow_jax.inference.tensor_files import Tensors, hub_or_file
from octaflow_jax.models.resnet import ResNet

SWIN_TINY = "timm/swin_tiny_patch4_window7_224.ms_in1k"
RESNET_50 = "timm/resnet50.a1_in1k"

_PARTS = {"reduce": 1, "spatial": 2, "expand": 3}
_UNUSED = re.compile(r"^(conv1|bn1|fc)\.|\.(running_mean|running_var|num_batches_tracked)$")


def swin_encoder(source: str | os.PathLike[str] = SWIN_TINY, **options: Any) -> dict[str, Any]:
    """`{"encoder": parameters}` from a hub name or a file; `options` give another size."""
    shapes = {"encoder": published.parameter_shapes(**options)["encoder"]}
    return published.import_parameters(_as_published(hub_or_file(source)), shapes, source)


def _as_published(tensors: Tensors) -> Tensors:
    """Renames an ImageNet Swin's tensors as a published encoder's, with fresh output norms."""
    # timm files each downsampling under the following stage, the Swin authors under its own.
    late = "layers.0.downsample.reduction.weight" not in tensors
    renamed = {}
    for name, tensor in tensors.items():
        if late:
            name = re.sub(r"(\d)(?=\.downsample)", lambda m: str(int(m[1]) - 1), name)
        if not name.startswith(("norm.", "head.")):
            renamed[f"backbone.{name}"] = tensor
        if first := re.fullmatch(r"layers\.(\d)\.blocks\.0\.norm1\.(weight|bias)", name):
            renamed[f"backbone.norm{first[1]}.{first[2]}"] = np.full_like(
                tensor, first[2] == "weight"
            )
    return renamed


def resnet_trunk(source: str | os.PathLike[str] = RESNET_50, **options: Any) -> dict[str, Any]:
    """`{"trunk": parameters}` from a hub name or a file; `options` are the FAZ network's.

    Running statistics are left out: the first blocks are new, so training measures them anew.
    """
    trunk = ResNet(**{name: options[name] for name in ("width", "depths") if name in options})
    blank = np.zeros((1, 16, 16, trunk.width), np.float32)
    shapes = jax.eval_shape(trunk.init, jax.random.key(0), blank)["params"]
    tensors = {name: t for name, t in hub_or_file(source).items() if not _UNUSED.search(name)}
    return {"trunk": published.import_parameters(tensors, shapes, source, _resnet_name)}


def _resnet_name(path: str) -> str:
    block, part, layer, leaf = path.split(".")
    stage, number = block.removeprefix("stage").split("_")
    if part == "shortcut":
        name = f"downsample.{int(layer == 'norm')}"
    else:
        name = f"{'bn' if layer == 'norm' else 'conv'}{_PARTS[part]}"
    return f"layer{int(stage) + 1}.{number}.{name}.{'bias' if leaf == 'bias' else 'weight'}"
