"""A small U-Net with Adaptive Window Fusion at its coarsest level: the bundled models' network."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from octaflow_jax.models.detail import Detail
from octaflow_jax.models.fusion import AdaptiveWindowFusion, adaptive_weight
from octaflow_jax.models.layers import Conv, LayerNorm
from octaflow_jax.models.network import Geometry, Network, Outputs
from octaflow_jax.models.resizing import enlarge, patches, shuffle, unshuffle
from octaflow_jax.models.speed_head import speed

_PLAIN = nn.initializers.variance_scaling(2, "fan_in", "uniform")
_SMALL = nn.initializers.variance_scaling(0.1, "fan_in", "uniform")


class Compact(Network):
    """Predicts one map a head, at full resolution.

    The finest level works on 2×2 patches and the output is shuffled back from them, because
    convolutions with few channels on many pixels are slow on every back end.

    Attributes:
        heads: `speed`, or names of probabilities, which come with `<name>_logits`.
        widths: The channels at 1/2, 1/4, … of the image's size; the last is a multiple of 32.
        depths: The residual convolutions at each level, on the way down and again on the way up.
        branches: The windows of the fusion.
        detail: If positive, the width of a last stage at full resolution.
        scale: See `Geometry`.
    """

    heads: tuple[str, ...] = ("speed", "vessels")
    widths: tuple[int, ...] = (16, 32, 48, 64, 64)
    depths: tuple[int, ...] = (1, 2, 1, 1, 1)
    branches: int = 3
    detail: int = 0
    scale: tuple[int, int] | None = None

    @property
    def maps(self) -> tuple[str, ...]:
        return (*self.heads, "adaptive_weight") if "speed" in self.heads else self.heads

    @property
    def geometry(self) -> Geometry:
        multiple = 2 ** len(self.widths)
        sides = (128, 256, 304, 320, 384, 512, 640, 768, 1024)
        return Geometry(multiple, grid=multiple, sides=sides, scale=self.scale)

    @nn.compact
    def __call__(
        self, images: jax.Array, *, train: bool = False, keys: jax.Array | None = None
    ) -> Outputs:
        conv = nn.remat(Conv) if self.remat else Conv

        def refine(x: jax.Array, level: int, name: str) -> jax.Array:
            x = nn.relu(x)
            for i in range(self.depths[level]):
                layer = conv(x.shape[-1], dtype=self.dtype, kernel_init=_SMALL, name=f"{name}_{i}")
                x = nn.relu(x + layer(x))
            return x

        images = images[..., None] / 64 - 1.5
        x, skips = patches(images, 2), []
        for level, width in enumerate(self.widths):
            stride, name = 2 if level else 1, f"down{level}"
            x = conv(width, stride=stride, dtype=self.dtype, kernel_init=_PLAIN, name=name)(x)
            x = refine(x, level, name)
            skips.append(x)

        sizes = self.widths[-1], self.widths[-1], self.branches
        fusion = AdaptiveWindowFusion(*sizes, self.dtype, self.remat, name="fusion")
        fused, gate = fusion(LayerNorm(name="fusion_norm")(x))
        x = x + fused

        for level in reversed(range(len(self.widths) - 1)):
            x = conv(self.widths[level], 1, dtype=self.dtype, name=f"up{level}")(x)
            x = refine(skips[level] + enlarge(x, 2), level, f"up{level}")

        # Starting at −2 puts speed near the ODT floor, and probabilities near the masks' share.
        start = nn.initializers.constant(-2.0)
        head = Conv(
            4 * len(self.heads), dtype=self.dtype, kernel_init=_SMALL, bias_init=start, name="head"
        )
        logits = head(x).astype(jnp.float32)
        if self.detail:
            logits = Detail(self.detail, self.dtype, name="detail")(unshuffle(images), logits)
        logits = shuffle(logits)
        outputs = {"adaptive_weight": adaptive_weight(gate, 2 ** len(self.widths))}
        for i, name in enumerate(self.heads):
            outputs[f"{name}_logits"] = logits[..., i]
            outputs[name] = (
                speed(logits[..., i, None]) if name == "speed" else nn.sigmoid(logits[..., i])
            )
        return outputs
