"""The voting-gate FAZ network, from VAFF-Net (Hao et al., IEEE TMI 2022)."""

import functools
from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np

from octaflow_jax.errors import InputError
from octaflow_jax.models.layers import Conv
from octaflow_jax.models.network import Geometry, Network, Outputs
from octaflow_jax.models.normed import NormedConv
from octaflow_jax.models.resnet import ResNet

_FIRST_BLOCKS = {
    "random": nn.initializers.normal(1.0),
    "xavier": nn.initializers.variance_scaling(1, "fan_avg", "normal"),
    "he": nn.initializers.variance_scaling(2, "fan_in", "normal"),
}


def resize_aligned(x: jax.Array, shape: tuple[int, ...]) -> jax.Array:
    """Bilinear resizing of [B, H, W, C] in which the corner pixels keep their values."""
    for axis in (2, 1):
        last = x.shape[axis] - 1
        places = np.linspace(0, last, shape[axis - 1])
        before = places.astype(int)
        share = (places - before).astype(x.dtype).reshape(-1, *[1] * (3 - axis))
        low, high = (jnp.take(x, i, axis, mode="clip") for i in (before, before + 1))
        x = low + share * (high - low)
    return x


class FazNet(Network):
    """Three encoders that share all but their first block, and a gate that votes between them.

    Outputs `faz`, `faz_logits` and the `gate` [B, H, W, 3].

    Attributes:
        width: The channels of the first blocks; all others follow it. ImageNet weights need 64.
        depths: The bottlenecks of the four trunk stages.
        slabs: 1 gives every encoder the same image. 3 takes registered scans [B, H, W, 3] of the
            inner, deep and superficial complex.
        scale: See `Geometry`.
    """

    large_maps: ClassVar[bool] = True

    width: int = 64
    depths: tuple[int, ...] = (3, 4, 6, 3)
    slabs: int = 1
    scale: tuple[int, int] | None = None

    @property
    def maps(self) -> tuple[str, ...]:
        return ("faz",)

    @property
    def geometry(self) -> Geometry:
        return Geometry(1, tile=640, overlap=256, scale=self.scale)

    @nn.compact
    def __call__(
        self, images: jax.Array, *, train: bool = False, keys: jax.Array | None = None
    ) -> Outputs:
        images = images.reshape(*images.shape[:3], -1) / 255
        if images.shape[-1] != self.slabs or self.slabs not in (1, 3):
            raise InputError(f"this FAZ network takes {self.slabs} slabs, not {images.shape[-1]}")
        normed = nn.remat(NormedConv) if self.remat else NormedConv
        conv = functools.partial(normed, train=train, dtype=self.dtype)
        wide = 4 * self.width
        project = functools.partial(Conv, wide, 1, dtype=self.dtype)
        firsts = [
            conv(self.width, kernel_init=start, name=name)(images[..., i % self.slabs, None])
            for i, (name, start) in enumerate(_FIRST_BLOCKS.items())
        ]

        # One pass over the stacked streams, so that each normalisation has one set of statistics.
        trunk = ResNet(self.width, self.depths, train, self.dtype, self.remat, name="trunk")
        levels = trunk(jnp.concatenate(firsts))
        pyramid = project(name=f"lateral{len(levels)}")(levels[-1])
        for i in reversed(range(1, len(levels))):
            lateral = project(name=f"lateral{i}")(levels[i - 1])
            pyramid = lateral + resize_aligned(pyramid, lateral.shape[1:3])

        x = jnp.concatenate(firsts, -1)
        for i, features in enumerate((wide, wide, self.width)):
            x = conv(features, use_bias=True, name=f"gate{i}")(x)
        gate = nn.softmax(Conv(3, 1, name="gate_logits")(x.astype(jnp.float32)))

        def vote(streams: list[jax.Array]) -> jax.Array:
            first, *rest = (gate[..., i, None].astype(s.dtype) * s for i, s in enumerate(streams))
            return sum(rest, first)

        # The weights sum to 1, so the finest projection is applied once, after the vote.
        coarser = [resize_aligned(part, images.shape[1:3]) for part in jnp.split(pyramid, 3)]
        x = project(name="lateral0")(vote(firsts)) + vote(coarser)
        x = conv(wide, use_bias=True, name="head")(x)
        logits = Conv(1, 1, name="out")(x.astype(jnp.float32))[..., 0]
        return {"faz": nn.sigmoid(logits), "faz_logits": logits, "gate": gate}
