"""What OCTA-Flow and its NeWCRFs baseline share: the encoder, the sizes and the geometry."""

import jax

from octaflow_jax.models.crf import CRF
from octaflow_jax.models.network import Geometry, Network
from octaflow_jax.models.swin import WINDOW, Swin


class SwinNetwork(Network):
    """A Swin encoder under CRF units. The defaults are the published sizes.

    Attributes:
        width: The channels of the encoder's first stage, a multiple of 32.
        depths: The blocks in each of its four stages.
        decoder_width: The channels of the coarsest CRF units, a multiple of 256; each finer level
            has half as many.
        drop_path: The stochastic depth of the last encoder block.
    """

    width: int = 96
    depths: tuple[int, ...] = (2, 2, 6, 2)
    decoder_width: int = 1024
    drop_path: float = 0.3

    @property
    def geometry(self) -> Geometry:
        # Padded tokens are attended to, so any padding beyond the least would change the result.
        return Geometry(multiple=32, tile=1792, overlap=448, grid=32 * WINDOW)

    def encode(self, images: jax.Array, keys: jax.Array | None) -> list[jax.Array]:
        sizes = self.width, self.depths, self.drop_path
        return Swin(*sizes, self.dtype, self.remat, name="encoder")(images, keys)

    def level_width(self, level: int) -> int:
        return self.decoder_width >> (3 - level)

    def crf(self, name: str, level: int) -> CRF:
        return CRF(self.level_width(level), WINDOW, self.dtype, self.remat, name=f"{name}{level}")
