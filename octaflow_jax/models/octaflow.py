"""OCTA-Flow as published (Cheng et al., CVPR 2025)."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from octaflow_jax.models.fusion import AdaptiveWindowFusion, adaptive_weight
from octaflow_jax.models.layers import Conv
from octaflow_jax.models.network import Outputs
from octaflow_jax.models.resizing import enlarge, shuffle
from octaflow_jax.models.speed_head import FoldedHead, speed
from octaflow_jax.models.swin_network import SwinNetwork


class OctaFlow(SwinNetwork):
    """Swin encoder, Adaptive Window Fusion with `branches` windows, and a CRF decoder."""

    branches: int = 3

    @property
    def maps(self) -> tuple[str, ...]:
        return "speed", "adaptive_weight"

    @nn.compact
    def __call__(
        self, images: jax.Array, *, train: bool = False, keys: jax.Array | None = None
    ) -> Outputs:
        stages = self.encode(images, keys)
        sizes = self.decoder_width, self.decoder_width // 2, self.branches
        x, gate = AdaptiveWindowFusion(*sizes, self.dtype, self.remat, name="fusion")(stages[3])
        for level in (2, 1, 0):
            coarse = self.crf("decode", level + 1)(stages[level + 1], x)
            cross = self.crf("cross", level)(stages[level], enlarge(stages[level + 1], 2))
            x = jnp.concatenate([cross, shuffle(coarse)], -1)
            if level:
                x = Conv(self.level_width(level) // 2, dtype=self.dtype, name=f"merge{level}")(x)
        logits, features = FoldedHead(self.level_width(0), self.dtype, name="head")(x)
        return {
            "speed": speed(logits, 4),
            "adaptive_weight": adaptive_weight(gate, 32),
            "features": features,
        }
