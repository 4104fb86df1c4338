"""What the predictor and the training loop ask of every network.

Shapes: B images of H rows and W columns; feature maps are [B, H, W, C].
"""

import dataclasses
from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

Outputs = dict[str, jax.Array]

DEVICE_AXIS = "devices"
"""The name of the axis that a training or evaluation batch is mapped over."""


@dataclasses.dataclass(frozen=True)
class Geometry:
    """How scans of any size are fitted to a network. All lengths are in pixels.

    Attributes:
        multiple: The network takes sides that are multiples of this.
        tile: The longest side that is run whole; longer ones are tiled.
        overlap: The least that neighbouring tiles share.
        grid: Tiles start at multiples of this, so that they see the whole scan's windows.
        sides: If given, scans are padded up to one of these sides, so few shapes are compiled.
        scale: If given, a scan is resampled until its shorter side lies in this range, and the
            results are resampled back.
    """

    multiple: int
    tile: int = 1024
    overlap: int = 128
    grid: int = 32
    sides: tuple[int, ...] = ()
    scale: tuple[int, int] | None = None


class Network(nn.Module):
    """Grey images [B, H, W] in 0…255 to named float32 maps.

    Fields other than `dtype` and `remat` are plain JSON values, which a model folder stores.

    Attributes:
        dtype: The precision of matrix products. Parameters are always float32.
        remat: Whether the backward pass recomputes activations instead of storing them.
    """

    large_maps: ClassVar[bool] = False
    """Whether it has wide layers at full resolution, whose page faults on the CPU cost more than
    running layers side by side gains."""

    dtype: DTypeLike = jnp.float32
    remat: bool = False

    @property
    def options(self) -> dict[str, Any]:
        """The fields that a model folder stores."""
        names = (field.name for field in dataclasses.fields(self))
        return {n: getattr(self, n) for n in names if n not in ("dtype", "remat", "name", "parent")}

    @property
    def maps(self) -> tuple[str, ...]:
        """The outputs [B, H, W] that users get: `speed`, `adaptive_weight`, or probabilities."""
        raise NotImplementedError

    @property
    def geometry(self) -> Geometry:
        raise NotImplementedError

    def __call__(
        self, images: jax.Array, *, train: bool = False, keys: jax.Array | None = None
    ) -> Outputs:
        """Returns `maps`, and whatever else the losses need, such as `<map>_logits`.

        Args:
            images: [B, H, W], or [B, H, W, C] where a network takes several registered scans.
            train: Whether to use batch statistics (shared over `DEVICE_AXIS`) and the forms that
                are fastest to differentiate.
            keys: One random key an example, [B]. Without them nothing is random.
        """
        raise NotImplementedError
