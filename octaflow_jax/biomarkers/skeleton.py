"""A mask's centrelines as chains of pixels.

Shapes: N skeleton pixels, E edges between neighbours, B chains with P pixels in all.
"""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from skimage import morphology


def thin(mask: np.ndarray) -> np.ndarray:
    """The skeleton of a mask, which turns and mirrors with it.

    Thinning favours one corner, so it is always done with the mask's centroid in one octant.
    """
    moments = [
        int(mask.sum(axis=1 - axis) @ np.arange(1 - side, side, 2))
        for axis, side in enumerate(mask.shape)
    ]
    flips = tuple(axis for axis in (0, 1) if moments[axis] < 0)
    axes = (1, 0) if abs(moments[0]) < abs(moments[1]) else (0, 1)
    # Pillow stores true as 255, which would take scikit-image's look-up out of bounds.
    upright = np.not_equal(np.flip(mask, flips).transpose(axes).view(np.uint8), 0, order="C")
    return np.flip(morphology.skeletonize(upright).transpose(axes), flips)


def link_pixels(skeleton: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (row, column) of each pixel [N, 2], and the pairs of them that are neighbours [E, 2].

    No edge closes a triangle or a 2×2 square, which would pass for junctions and loops.
    """
    padded = np.pad(skeleton, 1).ravel()
    stride = skeleton.shape[1] + 2
    at = np.flatnonzero(padded)
    number = np.empty(padded.size, np.int32)
    number[at] = np.arange(at.size)
    west, east, south_west, south, south_east = (
        padded[at + step] for step in (-1, 1, stride - 1, stride, stride + 1)
    )
    linked = {
        1: east & ~(south & south_east),
        stride: south,
        stride - 1: south_west & ~south & ~west,
        stride + 1: south_east & ~south & ~east,
    }
    sources = [at[where] for where in linked.values()]
    targets = [source + step for source, step in zip(sources, linked, strict=True)]
    edges = np.stack([number[np.concatenate(sources)], number[np.concatenate(targets)]], axis=1)
    return np.stack(np.divmod(at, stride), axis=1) - 1, edges


def components(edges: np.ndarray, count: int) -> np.ndarray:
    """The number of the connected component of each of `count` nodes."""
    return csgraph.connected_components(_adjacency(edges, count), directed=False)[1]


def cut_at_junctions(edges: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Gives every edge at a junction its own copy of it, which leaves only paths and rings.

    Returns the edges between the new nodes, the pixel of each node, and each pixel's degree.
    """
    ends = edges.ravel().copy()
    degree = np.bincount(ends, minlength=count)
    shared = np.flatnonzero(degree[ends] > 2)
    pixel = np.concatenate([np.arange(count), ends[shared]])
    ends[shared] = count + np.arange(shared.size)
    return ends.reshape(-1, 2), pixel, degree


def order_chains(edges: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Walks from junction to junction. Returns the pixels [P] and where each chain starts [B + 1].

    A junction is in every chain that meets it, and a ring ends on the pixel that it starts with.
    """
    if not len(edges):
        return np.zeros(0, int), np.zeros(1, int)
    edges, pixel, _ = cut_at_junctions(edges, count)
    chain = components(edges, pixel.size)

    # Open each ring, by ending one of its edges on a copy of the pixel.
    is_ring = np.bincount(chain[edges[:, 0]], minlength=chain.max() + 1) == np.bincount(chain)
    in_ring = np.flatnonzero(is_ring[chain[edges[:, 0]]])
    cuts = in_ring[np.unique(chain[edges[in_ring, 0]], return_index=True)[1]]
    copied = edges[cuts, 0]
    edges[cuts, 0] = pixel.size + np.arange(cuts.size)
    pixel, chain = np.append(pixel, pixel[copied]), np.append(chain, chain[copied])

    # Tie the chains end to end, so that a single search walks them all in order.
    tips = np.flatnonzero(np.bincount(edges.ravel()) == 1)
    tips = tips[np.argsort(chain[tips], kind="stable")]
    tied = _adjacency(np.concatenate([edges, tips[1:-1].reshape(-1, 2)]), pixel.size)
    walk = csgraph.breadth_first_order(tied, tips[0], directed=False, return_predecessors=False)
    return pixel[walk], np.append(0, np.cumsum(np.bincount(chain)[chain[tips[::2]]]))


def _adjacency(edges: np.ndarray, count: int) -> sparse.csr_array:
    ends = edges.T.astype(np.int32)
    return sparse.csr_array((np.ones(len(edges)), tuple(ends)), shape=(count, count))
