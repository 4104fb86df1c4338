"""OCTA-Net, the two-stage vessel network of Ma et al. (IEEE TMI 2021)."""

import functools
from typing import ClassVar, Literal

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import DTypeLike

from octaflow_jax.errors import InputError
from octaflow_jax.models.layers import Conv, Dense
from octaflow_jax.models.network import Geometry, Network, Outputs
from octaflow_jax.models.normed import FAN_IN, NormedConv
from octaflow_jax.models.propagation import Refinement
from octaflow_jax.models.resnest import ResNeSt, SplitAttention


class DecoderStep(nn.Module):
    """Doubles the size, joins the skip, and applies a residual split-attention block."""

    enlarged: int
    features: int
    train: bool = False
    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, x: jax.Array, skip: jax.Array | None) -> jax.Array:
        # A 2×2 transposed convolution of stride 2 is one matrix product.
        batch, height, width, _ = x.shape
        x = Dense(4 * self.enlarged, False, self.dtype, FAN_IN, name="enlarge")(x)
        x = x.reshape(batch, height, width, 2, -1).swapaxes(2, 3)
        x = x.reshape(batch, 2 * height, 2 * width, self.enlarged)
        x += self.param("enlarge_bias", nn.initializers.zeros, (self.enlarged,)).astype(x.dtype)
        if skip is not None:
            x = jnp.concatenate([skip, x[:, : skip.shape[1], : skip.shape[2]]], -1)
        conv = functools.partial(NormedConv, self.features, train=self.train, dtype=self.dtype)
        attention = SplitAttention(2, True, train=self.train, dtype=self.dtype, name="attention")
        main, shortcut = conv(name="main")(x), conv(size=1, relu=False, name="shortcut")(x)
        return nn.relu(attention(main) + shortcut)


class Decoder(nn.Module):
    """From the coarsest of the given encoder levels to a probability [B, H, W]."""

    train: bool = False
    dtype: DTypeLike = jnp.float32
    remat: bool = False

    @nn.compact
    def __call__(self, levels: list[jax.Array]) -> jax.Array:
        step = nn.remat(DecoderStep) if self.remat else DecoderStep
        x, width = levels[-1], levels[0].shape[-1]
        for i in reversed(range(1, len(levels))):
            skip, features = levels[i - 1], levels[i - 1].shape[-1]
            x = step(features, features, self.train, self.dtype, name=f"step{i}")(x, skip)
        x = step(width, width // 2, self.train, self.dtype, name="step0")(x, None)
        return nn.sigmoid(Conv(1, size=1, name="out")(x.astype(jnp.float32))[..., 0])


class Coarse(nn.Module):
    """The pixel map from all five encoder levels, and the centreline map from the first three."""

    width: int
    depths: tuple[int, ...]
    centreline: bool
    train: bool = False
    dtype: DTypeLike = jnp.float32
    remat: bool = False

    @nn.compact
    def __call__(self, image: jax.Array) -> tuple[jax.Array, jax.Array]:
        mode = self.train, self.dtype, self.remat
        levels = ResNeSt(self.width, self.depths, *mode, name="encoder")(image[..., None])
        pixel = Decoder(*mode, name="pixel")(levels)
        return pixel, Decoder(*mode, name="centreline")(levels[:3]) if self.centreline else pixel


class OctaNet(Network):
    """Outputs `head`, the coarse `pixel` and `centreline` maps, and the fine stage's `refined`.

    Attributes:
        stage: `coarse` has no fine stage and outputs the larger coarse map. In `fine`, the coarse
            stage gets no gradient and uses its running statistics.
        width: The channels of the encoder's first level, a multiple of 8; all others follow it.
        depths: The bottlenecks of the four encoder stages.
        centreline: Whether there is a centreline branch; without it the pixel map stands for both.
        neighbourhood: The odd side of the square that the fine stage mixes.
        head: What the labels show: `vessels` or `large_vessels`.
        scale: See `Geometry`.
    """

    large_maps: ClassVar[bool] = True

    stage: Literal["coarse", "fine"] = "fine"
    width: int = 64
    depths: tuple[int, ...] = (3, 4, 6, 3)
    centreline: bool = True
    neighbourhood: int = 3
    head: str = "vessels"
    scale: tuple[int, int] | None = None

    @property
    def maps(self) -> tuple[str, ...]:
        return (self.head,)

    @property
    def geometry(self) -> Geometry:
        return Geometry(16, scale=self.scale)

    @nn.compact
    def __call__(
        self, images: jax.Array, *, train: bool = False, keys: jax.Array | None = None
    ) -> Outputs:
        if self.width % 8 or self.neighbourhood % 2 == 0:
            raise InputError(
                "OCTA-Net needs a width that is a multiple of 8 and an odd neighbourhood, "
                f"not {self.width} and {self.neighbourhood}"
            )
        image, fine = images / 255, self.stage == "fine"
        mode = train and not fine, self.dtype, self.remat
        coarse = Coarse(self.width, self.depths, self.centreline, *mode, name="coarse")
        pixel, centreline = coarse(image)
        outputs = {"pixel": pixel} | ({"centreline": centreline} if self.centreline else {})
        if not fine:
            return outputs | {self.head: jnp.maximum(pixel, centreline)}
        refine = Refinement(self.width, self.neighbourhood, train, self.dtype, name="fine")
        refined = refine(image, *lax.stop_gradient((pixel, centreline)))
        return outputs | {self.head: refined, "refined": refined}
