"""Folders of pairs."""

import zlib

import numpy as np

from tests.io.samples import angiogram, save


def pair(name, shape=(32, 40)):
    """A scan and its ODT, which uses all 16 bits; both follow from the name."""
    seed = zlib.crc32(name.encode())
    return angiogram(seed, shape), np.random.default_rng(seed).integers(0, 2**16, shape, np.uint16)


def write_pairs(root, names, shape=(32, 40)):
    for name in names:
        for folder, image in zip(("octa", "odt"), pair(name, shape), strict=True):
            save(root / folder / f"{name}.png", image)
    return root
