"""The Swin encoder (Liu et al., ICCV 2021)."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from octaflow_jax.models.layers import Dense, LayerNorm
from octaflow_jax.models.resizing import patches
from octaflow_jax.models.window_block import block_class

WINDOW = 7
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


class Swin(nn.Module):
    """Grey images to one feature map a stage, at 1/4, 1/8, … of their size. Swin-T by default."""

    width: int = 96
    depths: tuple[int, ...] = (2, 2, 6, 2)
    drop_path: float = 0.3
    dtype: DTypeLike = jnp.float32
    remat: bool = False

    @nn.compact
    def __call__(self, images: jax.Array, keys: jax.Array | None = None) -> list[jax.Array]:
        x = (images[..., None] / 255 - IMAGENET_MEAN) / IMAGENET_DEVIATION
        x = LayerNorm(name="embed_norm")(
            Dense(self.width, dtype=self.dtype, name="embed")(patches(x, 4))
        )
        rates = enumerate(np.linspace(0, self.drop_path, sum(self.depths)).tolist())
        features = []
        for stage, depth in enumerate(self.depths):
            if stage:
                x = LayerNorm(name=f"merge{stage}_norm")(patches(x, 2))
                x = Dense(x.shape[-1] // 2, use_bias=False, dtype=self.dtype, name=f"merge{stage}")(
                    x
                )
            for i in range(depth):
                index, rate = next(rates)
                own = None if keys is None else jax.vmap(jax.random.fold_in, (0, None))(keys, index)
                name = f"stage{stage}_block{i}"
                block = block_class(self.remat)(WINDOW, i % 2 == 1, rate, self.dtype, name=name)
                x = block(x, None, own)
            features.append(LayerNorm(name=f"stage{stage}_norm")(x))
        return features
