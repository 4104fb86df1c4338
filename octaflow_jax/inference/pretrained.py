"""ImageNet weights for the Swin encoder."""

import os
from typing import Any

from octaflow_jax.inference import published
from octaflow_jax.inference.tensor_files import hub_or_file

SWIN_TINY = "timm/swin_tiny_patch4_window7_224.ms_in1k"


def swin_encoder(source: str | os.PathLike[str] = SWIN_TINY, **options: Any) -> dict[str, Any]:
    """`{"encoder": parameters}` from a hub name or a file; `options` give another size."""
    shapes = {"encoder": published.parameter_shapes(**options)["encoder"]}
    return published.import_parameters(
        published.imagenet_names(hub_or_file(source)), shapes, source
    )
