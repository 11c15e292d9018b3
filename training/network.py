"""A small U-Net, of operations that OpenCV can run."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from workers.segmentation.regions import Region

#: Channels at a half, a quarter... of the picture's size.
WIDTHS = (16, 24, 48, 64, 96)


def _layer(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


def _mean(planes: Tensor) -> Tensor:
    return functional.adaptive_avg_pool2d(planes, 1)


class Network(nn.Module):
    """From grey levels between 0 and 1 to logits, at half the size.

    Each region has four planes, one for each pixel of a 2x2 block. `nn.PixelShuffle` puts them in
    place, which training spares itself.
    """

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            nn.Sequential(_layer(a, b, 2), _layer(b, b)) for a, b in pairwise((1, *WIDTHS))
        )
        self.whole = nn.Conv2d(WIDTHS[-1], WIDTHS[-1], 1)
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairwise(WIDTHS))
        self.up = nn.ModuleList(_layer(a, a) for a in WIDTHS[:-1])
        self.head = nn.Conv2d(WIDTHS[0], 4 * len(Region), 3, padding=1)

    def forward(self, image: Tensor) -> Tensor:
        # Exposure is taken out altogether, and contrast in part, so that noise stays small.
        x = torch.log(image + 0.06)
        x = x - _mean(x)
        x = x / (1.5 * _mean(x.abs()) + 0.25)
        levels = []
        for down in self.down:
            levels.append(x := down(x))
        x = x + self.whole(_mean(x)).expand_as(x)
        for level in reversed(range(len(self.up))):
            wider = functional.interpolate(self.narrow[level](x), scale_factor=2.0, mode="bilinear")
            x = self.up[level](levels[level] + wider)
        return self.head(x)
