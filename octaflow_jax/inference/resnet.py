"""ImageNet weights for the FAZ network's trunk, from timm's or torchvision's ResNet-50."""

import os
import re
from typing import Any

import jax
import numpy as np

from octaflow_jax.inference import published
from octaflow_jax.inference.tensor_files import hub_or_file
from octaflow_jax.models.resnet import ResNet

RESNET_50 = "timm/resnet50.a1_in1k"

_PARTS = {"reduce": 1, "spatial": 2, "expand": 3}
_UNUSED = re.compile(r"^(conv1|bn1|fc)\.|\.(running_mean|running_var|num_batches_tracked)$")


def resnet_trunk(source: str | os.PathLike[str] = RESNET_50, **options: Any) -> dict[str, Any]:
    """`{"trunk": parameters}` from a hub name or a file; `options` are the FAZ network's.

    Running statistics are left out: the first blocks are new, so training measures them anew.
    """
    trunk = ResNet(**{name: options[name] for name in ("width", "depths") if name in options})
    blank = np.zeros((1, 16, 16, trunk.width), np.float32)
    shapes = jax.eval_shape(trunk.init, jax.random.key(0), blank)["params"]
    tensors = {name: t for name, t in hub_or_file(source).items() if not _UNUSED.search(name)}
    return {"trunk": published.import_parameters(tensors, shapes, source, _tensor_name)}


def _tensor_name(path: str) -> str:
    block, part, layer, leaf = path.split(".")
    stage, number = block.removeprefix("stage").split("_")
    if part == "shortcut":
        name = f"downsample.{int(layer == 'norm')}"
    else:
        name = f"{'bn' if layer == 'norm' else 'conv'}{_PARTS[part]}"
    return f"layer{int(stage) + 1}.{number}.{name}.{'bias' if leaf == 'bias' else 'weight'}"
