"""From the last features to speed."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike

from octaflow_jax.models import products
from octaflow_jax.models.layers import Conv, derived
from octaflow_jax.models.resizing import enlarge

SPEED_LIMIT = 66.0
"""Speed is the 16-bit ODT value / 1000, so it stays below this."""


def speed(logits: jax.Array, factor: int = 1) -> jax.Array:
    """Logits [B, h, w, 1] to speed [B, factor·h, factor·w]."""
    share = nn.sigmoid(logits.astype(jnp.float32))
    return SPEED_LIMIT * (enlarge(share, factor) if factor > 1 else share)[..., 0]


class FoldedHead(nn.Module):
    """A 3×3 convolution to `width` features, then one to a logit, with no activation between.

    The logits come from one convolution to nine channels, one for each tap of the second kernel,
    which are then shifted and added: a fourteenth of the work, and exact at the borders too. The
    features are returned for losses that read them, and cost nothing otherwise.
    """

    width: int
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, x: jax.Array) -> tuple[jax.Array, jax.Array]:
        _, height, width, channels = x.shape
        first = self.param("features_kernel", Conv.kernel_init, (3, 3, channels, self.width))
        first_bias = self.param("features_bias", nn.initializers.zeros, (self.width,))
        second = self.param("kernel", Conv.kernel_init, (3, 3, self.width, 1)).reshape(9, -1)
        logits = self.param("bias", nn.initializers.zeros, (1,))

        def fold(weights: jax.Array) -> jax.Array:
            return products.einsum("...f,tf->...t", weights, second, jnp.float32)

        taps = products.convolve(x, derived(self, "folded", lambda: fold(first)), self.dtype)
        taps = jnp.pad(taps + fold(first_bias), [(0, 0), (1, 1), (1, 1), (0, 0)])
        for tap in range(9):
            row, col = divmod(tap, 3)
            logits = logits + taps[:, row : row + height, col : col + width, tap, None]
        return logits, products.convolve(x, first, self.dtype) + first_bias
