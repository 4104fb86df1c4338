"""Masks whose measures are known."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage


def axes(shape, degrees=0.0, spacing=(1, 1)):
    """Coordinates along and across a direction, from a point near the middle."""
    down, right = (
        (np.arange(n) - n / 2 + shift) * size
        for n, shift, size in zip(np.broadcast_to(shape, 2), (0.3, 0.2), spacing, strict=True)
    )
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return right * cos - down[:, None] * sin, right * sin + down[:, None] * cos


def ellipse(shape, major, minor, degrees=0.0, spacing=(1, 1)):
    along, across = axes(shape, degrees, spacing)
    return np.hypot(along / major, across / minor) < 1


def bar(size, length, width, degrees):
    along, across = axes(size, degrees)
    return (abs(along) < length / 2) & (abs(across) < width / 2)


def ring(size, radius, width):
    return abs(np.hypot(*axes(size)) - radius) < width / 2


def stripes(size, degrees, period=12, width=4):
    return axes(size, degrees)[1] % period < width


def tree(levels, size=300, width=3):
    """A binary tree with 2**levels - 1 branchings."""
    image = Image.new("1", (size, size))
    draw, step = ImageDraw.Draw(image), size / (levels + 2)

    def grow(x, y, spread, left):
        for tip in (x - spread, x + spread) if left else ():
            draw.line((x, y, tip, y + step), 1, width)
            grow(tip, y + step, spread / 2, left - 1)

    draw.line((size / 2, 10, size / 2, step), 1, width)
    grow(size / 2, step, size / 4.2, levels)
    return np.array(image).astype(bool)


def mesh(size, seed=0, grain=3.0):
    """An isotropic net of curved vessels."""
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(size, size)), grain)
    return abs(field) < 0.45 * field.std()


def serpentine(rows, length, pitch, width=1):
    """One vessel that runs to and fro."""
    mask = np.zeros((rows * pitch + 8, length + 8), bool)
    for row in range(rows):
        top, turn = 4 + row * pitch, 4 if row % 2 else 4 + length - width
        mask[top : top + width, 4 : 4 + length] = True
        mask[top : top + pitch * (row < rows - 1), turn : turn + width] = True
    return mask
