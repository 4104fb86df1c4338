"""OCTA-Net and the FAZ network in plain eager PyTorch: their speed baselines.

They do the published work in the published order, so do not tune them. Weights are random.
"""

import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional as F

STAGES = ((64, 3), (128, 4), (256, 6), (512, 3))


def normed(
    inputs: int,
    outputs: int,
    size: int = 3,
    stride: int = 1,
    *,
    groups: int = 1,
    bias: bool = False,
    relu: bool = True,
) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=bias)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU(True) if relu else nn.Identity())


class Residual(nn.Module):
    def __init__(self, shortcut: nn.Module, *main: nn.Module) -> None:
        super().__init__()
        self.shortcut, self.main = shortcut, nn.Sequential(*main)

    def forward(self, x: Tensor) -> Tensor:
        return (self.main(x) + self.shortcut(x)).relu_()


class SplitAttention(nn.Module):
    def __init__(self, channels: int, groups: int, bias: bool) -> None:
        super().__init__()
        hidden, self.groups = max(channels // 2, 32), groups
        self.split = normed(channels, 2 * channels, groups=2 * groups, bias=bias)
        self.logits = nn.Sequential(
            normed(channels, hidden, 1, groups=groups, bias=True),
            nn.Conv2d(hidden, 2 * channels, 1, groups=groups),
        )

    def forward(self, x: Tensor) -> Tensor:
        first, second = self.split(x).chunk(2, 1)
        logits = self.logits(F.adaptive_avg_pool2d(first + second, 1))
        weights = logits.view(len(x), self.groups, 2, -1).softmax(2).transpose(1, 2)
        of_first, of_second = weights.reshape(len(x), -1, 1, 1).chunk(2, 1)
        return of_first * first + of_second * second


def bottleneck(inputs: int, width: int, stride: int, attention: bool) -> nn.Module:
    """Of ResNeSt, which halves by pooling, or of ResNet."""
    middle = [SplitAttention(width, 1, False) if attention else normed(width, width, 3, stride)]
    shortcut = nn.Sequential()
    if attention and stride > 1:
        middle.append(nn.AvgPool2d(3, 2, 1))
        shortcut.append(nn.AvgPool2d(2))
    if inputs != 4 * width:
        shortcut.append(normed(inputs, 4 * width, 1, 1 if attention else stride, relu=False))
    expand = normed(width, 4 * width, 1, relu=False)
    return Residual(shortcut, normed(inputs, width, 1), *middle, expand)


def stages(attention: bool) -> nn.ModuleList:
    made, inputs = nn.ModuleList(), 64
    for width, depth in STAGES:
        first = bottleneck(inputs, width, 2 if made else 1, attention)
        inputs = 4 * width
        rest = (bottleneck(inputs, width, 1, attention) for _ in range(depth - 1))
        made.append(nn.Sequential(first, *rest))
    return made


class Decoder(nn.Module):
    def __init__(self, *widths: int) -> None:
        """`widths` are those of the encoder's levels, from the coarsest."""
        super().__init__()
        sizes = [(i, u, 2 * u, u) for i, u in itertools.pairwise(widths)]
        sizes.append((64, 64, 64, 32))
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(i, u, 2, 2) for i, u, _, _ in sizes)
        self.blocks = nn.ModuleList(
            Residual(normed(z, o, 1, relu=False), normed(z, o), SplitAttention(o, 2, True))
            for _, _, z, o in sizes
        )
        self.out = nn.Conv2d(32, 1, 1)

    def forward(self, levels: list[Tensor]) -> Tensor:
        *skips, x = levels
        for enlarge, block in zip(self.enlarge, self.blocks, strict=True):
            x = enlarge(x)
            if skips:
                skip = skips.pop()
                x = torch.cat([skip, x[..., : skip.shape[2], : skip.shape[3]]], 1)
            x = block(x)
        return self.out(x).sigmoid()


class OctaNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(normed(1, 32, 3, 2), normed(32, 32), normed(32, 64))
        self.stages = stages(attention=True)
        self.pixel, self.centreline = Decoder(2048, 1024, 512, 256, 64), Decoder(512, 256, 64)
        self.fine = nn.Sequential(normed(3, 64), normed(64, 128))
        self.heads = nn.ModuleList(nn.Conv2d(128, 9, 3, padding=1) for _ in range(2))

    def forward(self, images: Tensor) -> Tensor:
        image = images[:, None] / 255
        levels = [self.stem(image)]
        x = F.max_pool2d(levels[0], 3, 2, 1)
        for stage in self.stages:
            odd = x.shape[2] % 2, x.shape[3] % 2
            levels.append(x := stage(F.pad(x, (0, odd[1], 0, odd[0])) if any(odd) else x))
        maps = self.pixel(levels), self.centreline(levels[:3])
        features = self.fine(torch.cat([image, *maps], 1))
        mixed = (
            (head(features).softmax(1).flatten(2) * F.unfold(values, 3, padding=1)).sum(1)
            for head, values in zip(self.heads, maps, strict=True)
        )
        return torch.maximum(*mixed).view_as(images)


class FazNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.firsts = nn.ModuleList(normed(1, 64) for _ in range(3))
        self.stages = stages(attention=False)
        self.laterals = nn.ModuleList(nn.Conv2d(n, 256, 1) for n in (2048, 1024, 512, 256, 64))
        gate = (normed(i, o, bias=True) for i, o in ((192, 256), (256, 256), (256, 64)))
        self.gate = nn.Sequential(*gate, nn.Conv2d(64, 3, 1), nn.Softmax(1))
        self.head = nn.Sequential(normed(256, 256, bias=True), nn.Conv2d(256, 1, 1), nn.Sigmoid())

    def forward(self, images: Tensor) -> Tensor:
        firsts = [first(images[:, None] / 255) for first in self.firsts]
        gate = self.gate(torch.cat(firsts, 1))
        return self.head(sum(gate[:, i, None] * self.encode(x) for i, x in enumerate(firsts)))[:, 0]

    def encode(self, first: Tensor) -> Tensor:
        levels, x = [first], F.max_pool2d(first, 3, 2, 1)
        for stage in self.stages:
            levels.append(x := stage(x))
        x = self.laterals[0](levels.pop())
        for lateral in self.laterals[1:]:
            level = lateral(levels.pop())
            x = level + F.interpolate(x, level.shape[2:], mode="bilinear", align_corners=True)
        return x


NETWORKS = {"octanet": OctaNet, "faznet": FazNet}
