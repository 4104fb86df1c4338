import hypothesis
import numpy as np
from hypothesis import strategies

from octaflow_jax import models
from octaflow_jax.inference import tiling
from octaflow_jax.parallel import ordered_map

COMPACT, PUBLISHED = models.build("compact").geometry, models.build("octaflow").geometry


@hypothesis.settings(derandomize=True, deadline=None, max_examples=150, database=None)
@hypothesis.given(
    strategies.integers(1, 12_000),
    strategies.integers(1, 70),
    strategies.booleans(),
    strategies.sampled_from([COMPACT, PUBLISHED]),
)
def test_tiles_put_any_scan_back_together(long, short, wide, geometry):
    shape = (short, long) if wide else (long, short)
    pixels = np.random.default_rng(long).uniform(1, 255, shape).astype(np.float32)
    whole = np.zeros_like(pixels)
    for tile in tiling.plan(shape, geometry):
        part = tile.cut(pixels)
        assert all(side % geometry.multiple == 0 and side <= geometry.tile for side in part.shape)
        assert not geometry.sides or set(part.shape) <= set(geometry.sides)
        assert tile.rows.start % geometry.grid == tile.cols.start % geometry.grid == 0
        tile.add(part, whole)
    np.testing.assert_allclose(whole, pixels, rtol=1e-6)


def test_the_published_network_gets_the_least_padding():
    [tile] = tiling.plan((613, 997), PUBLISHED)
    assert (tile.rows.side, tile.cols.side) == (640, 1024)


def test_a_mosaic_compiles_one_shape_and_blends_without_steps():
    shape = (1500, 2300)
    tiles, whole = tiling.plan(shape, COMPACT), np.zeros(shape, np.float32)
    assert len({(tile.rows.side, tile.cols.side) for tile in tiles}) == 1
    for number, tile in enumerate(tiles):
        tile.add(np.full((tile.rows.side, tile.cols.side), number % 2, np.float32), whole)
    assert np.ptp(whole) == 1
    assert max(np.abs(np.diff(whole, axis=axis)).max() for axis in (0, 1)) < 0.02


def test_threads_keep_the_order_and_read_little_ahead():
    read = []
    results = ordered_map(lambda n: n * n, (read.append(n) or n for n in range(50)), workers=3)
    assert next(results) == 0 and len(read) == 3
    assert list(results) == [n * n for n in range(1, 50)]
