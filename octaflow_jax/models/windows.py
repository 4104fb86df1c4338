"""Multi-head attention within shifted windows (Liu et al., ICCV 2021)."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.typing import DTypeLike

from octaflow_jax.models import products

HEAD_WIDTH = 32


@dataclasses.dataclass(frozen=True)
class Windows:
    """The N windows of T = size² tokens that cover a map, padded and then rolled by `-shift`."""

    height: int
    width: int
    size: int
    shift: int

    @property
    def rows(self) -> int:
        return -(-self.height // self.size)

    @property
    def cols(self) -> int:
        return -(-self.width // self.size)

    def split(self, x: jax.Array) -> jax.Array:
        """[B, H, W, C] to [B, N, heads, T, 32], with zeros for the padding."""
        below, right = self.rows * self.size - self.height, self.cols * self.size - self.width
        x = jnp.pad(x, [(0, 0), (0, below), (0, right), (0, 0)])
        x = jnp.roll(x, (-self.shift, -self.shift), (1, 2)) if self.shift else x
        x = x.reshape(len(x), self.rows, self.size, self.cols, self.size, -1, HEAD_WIDTH)
        x = x.transpose(0, 1, 3, 5, 2, 4, 6)
        return x.reshape(len(x), self.rows * self.cols, -1, self.size**2, HEAD_WIDTH)

    def join(self, x: jax.Array) -> jax.Array:
        """The inverse of `split`."""
        x = x.reshape(len(x), self.rows, self.cols, -1, self.size, self.size, HEAD_WIDTH)
        x = x.transpose(0, 1, 4, 2, 5, 3, 6)
        x = x.reshape(len(x), self.rows * self.size, self.cols * self.size, -1)
        x = jnp.roll(x, (self.shift, self.shift), (1, 2)) if self.shift else x
        return x[:, : self.height, : self.width]

    def bias(self, table: jax.Array) -> jax.Array:
        """What is added to the logits, [N or 1, heads, T, T].

        That is `table` [(2·size − 1)², heads] at each pair's offset, and −100 for the pairs that
        the roll brought together from opposite edges.
        """
        row, col = np.divmod(np.arange(self.size**2), self.size)
        code = row * (2 * self.size - 1) + col
        bias = table.T[None, :, code[:, None] - code + 2 * self.size * (self.size - 1)]
        if not self.shift:
            return bias
        wrapped_row, wrapped_col = (i >= self.size - self.shift for i in (row, col))
        window_row, window_col = np.divmod(np.arange(self.rows * self.cols)[:, None], self.cols)
        region = 2 * (wrapped_row & (window_row == self.rows - 1))
        region = jnp.asarray(region + (wrapped_col & (window_col == self.cols - 1)), jnp.int8)
        return bias - 100.0 * (region[:, None, :, None] != region[:, None, None, :])


def attend(
    queries: jax.Array, keys: jax.Array, values: jax.Array, bias: jax.Array, dtype: DTypeLike
) -> jax.Array:
    """Softmax attention over arrays [..., T, 32]."""
    if products.on_cpu():  # Rounding costs more than it saves on products this small.
        dtype = jnp.float32
    logits = products.einsum("...qc,...kc->...qk", queries, keys, dtype).astype(jnp.float32)
    logits = logits * HEAD_WIDTH**-0.5 + bias
    weights = jnp.exp(logits - lax.stop_gradient(logits.max(-1, keepdims=True)))
    # Dividing the 32 results rather than the T weights saves a pass over the largest array.
    total = weights.sum(-1, keepdims=True)
    return products.einsum("...qk,...kc->...qc", weights, values, dtype) / total
