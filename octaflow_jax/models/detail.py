"""A few narrow convolutions at full resolution, which settle the pixels at a vessel's wall."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from octaflow_jax.models import products
from octaflow_jax.models.layers import derived

# Along one axis: whether tap k of a pixel at place o in its patch reads place i of patch tap p.
_READS = np.fromfunction(lambda p, i, o, k: 2 * (p - 1) + i == o + k - 1, (3, 2, 2, 3))


class PixelConv(nn.Module):
    """A 3×3 convolution of pixels that stay packed in 2×2 patches, by `resizing.unshuffle`.

    That is four times the arithmetic, on channels that are wide enough to run faster.
    """

    features: int
    dtype: DTypeLike = jnp.float32
    kernel_init: nn.initializers.Initializer = nn.initializers.he_uniform()

    @nn.compact
    def __call__(self, x: jax.Array) -> jax.Array:
        kernel = self.param("kernel", self.kernel_init, (3, 3, x.shape[-1] // 4, self.features))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))

        def packed() -> jax.Array:
            reads = np.einsum("paek,qbfl->pqabefkl", _READS, _READS).astype(np.float32)
            wide = products.einsum("pqabefkl,klio->pqiaboef", reads, kernel, jnp.float32)
            return wide.reshape(3, 3, x.shape[-1], -1)

        y = products.convolve(x, derived(self, "packed", packed), self.dtype)
        return y + jnp.repeat(bias, 4).astype(y.dtype)


class Detail(nn.Module):
    """Corrects `logits` from themselves and the image, both packed. At first it changes nothing."""

    width: int
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, image: jax.Array, logits: jax.Array) -> jax.Array:
        x = jnp.concatenate([image, 2.5 * jnp.tanh(logits / 10)], -1)
        for i in range(2):
            x = nn.relu(PixelConv(self.width, self.dtype, name=f"conv{i}")(x))
        out = PixelConv(logits.shape[-1] // 4, self.dtype, nn.initializers.zeros, name="out")
        return logits + out(x)
