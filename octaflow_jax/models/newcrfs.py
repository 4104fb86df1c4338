"""NeWCRFs (Yuan et al., CVPR 2022), the strongest baseline of the OCTA-Flow paper."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from octaflow_jax.models import products
from octaflow_jax.models.layers import Conv
from octaflow_jax.models.network import DEVICE_AXIS, Outputs
from octaflow_jax.models.resizing import shuffle
from octaflow_jax.models.speed_head import speed
from octaflow_jax.models.swin_network import SwinNetwork


def average_pool(x: jax.Array, cells: int) -> jax.Array:
    """Averages over cells×cells regions, each of which takes every pixel that it touches."""

    def weights(size: int) -> jax.Array:
        edges, pixel = np.arange(cells + 1)[:, None] * size / cells, np.arange(size)
        inside = (pixel + 1 > edges[:-1]) & (pixel < edges[1:])
        return jnp.asarray(inside / inside.sum(1, keepdims=True), jnp.float32)

    x = products.einsum("rh,bhwc->brwc", weights(x.shape[1]), x, jnp.float32)
    return products.einsum("sw,brwc->brsc", weights(x.shape[2]), x, jnp.float32)


class PyramidPooling(nn.Module):
    """Joins a map with its averages over 1, 2, 3 and 6 cells a side."""

    width: int
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, x: jax.Array, train: bool) -> jax.Array:
        maps = [x]
        for cells in (1, 2, 3, 6):
            y = Conv(self.width, 1, use_bias=False, name=f"pool{cells}")(average_pool(x, cells))
            # Groups as small as two values need the exact variance.
            groups = nn.GroupNorm(
                self.width // 2, epsilon=1e-5, use_fast_variance=False, name=f"pool{cells}_norm"
            )
            y = nn.relu(groups(y))
            maps.append(jax.image.resize(y, (*x.shape[:3], self.width), "linear", antialias=False))
        y = Conv(self.width, use_bias=False, dtype=self.dtype, name="out")(
            jnp.concatenate(maps, -1)
        )
        norm = nn.BatchNorm(not train, momentum=0.9, axis_name=DEVICE_AXIS, name="out_norm")
        return nn.relu(norm(y))


class NeWCRFs(SwinNetwork):
    """Swin encoder, pyramid pooling, and one CRF unit a level."""

    @property
    def maps(self) -> tuple[str, ...]:
        return ("speed",)

    @nn.compact
    def __call__(
        self, images: jax.Array, *, train: bool = False, keys: jax.Array | None = None
    ) -> Outputs:
        stages = self.encode(images, keys)
        x = PyramidPooling(self.decoder_width // 2, self.dtype, name="pooling")(stages[3], train)
        for level in (3, 2, 1, 0):
            x = self.crf("decode", level)(stages[level], x if level == 3 else shuffle(x))
        return {"speed": speed(Conv(1, dtype=self.dtype, name="head")(x), 4), "features": x}
