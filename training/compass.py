"""Train the network that tells which way is up, on rendered eyes, and write it to TARGET."""

import math
from pathlib import Path

import click
import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from training.drawing.tilted import draw_tilted, framed_rays
from workers.segmentation.compass import BEARINGS, DEPTHS, RAYS

BATCH = 32
#: Each step draws this many pictures, and takes its batch from the latest `POOL` in new frames.
DRAWN, POOL = 4, 20_000
RATE = 4e-3
#: The true bearing is spread by this deviation, in radians.
SPREAD = 0.1


class _Round(nn.Module):
    """A convolution whose last axis is a circle."""

    def __init__(
        self, inputs: int, outputs: int, size: tuple[int, int], stride: int = 1, gap: int = 1
    ) -> None:
        super().__init__()
        self.margin, rows = gap * (size[1] // 2), int(size[0] == 3)
        convolution = nn.Conv2d(inputs, outputs, size, stride, (rows, 0), (1, gap), bias=False)
        self.layer = nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())

    def forward(self, x: Tensor) -> Tensor:
        return self.layer(torch.cat([x[..., -self.margin :], x, x[..., : self.margin]], 3))


class Compass(nn.Module):
    """From rays to log odds: first what lies at each bearing, and then how bearings relate."""

    def __init__(self, width: int = 48) -> None:
        super().__init__()
        self.along_rays = nn.Sequential(
            _Round(1, 16, (3, 5), stride=2),
            _Round(16, 16, (3, 3)),
            _Round(16, 32, (3, 3), stride=2),
            _Round(32, 32, (3, 3)),
            _Round(32, width, (len(DEPTHS) // 4, 3)),
        )
        self.round_eye = nn.ModuleList(_Round(width, width, (1, 5), gap=g) for g in (2, 8, 4, 1))
        self.head = nn.Conv2d(width, 1, 1)

    def forward(self, rays: Tensor) -> Tensor:
        x = self.along_rays(rays)
        for layer in self.round_eye:
            x = x + layer(x)
        return self.head(x)


@click.command(help=__doc__)
@click.argument("target", type=Path)
@click.option("--steps", default=12_000, show_default=True, help=f"Of {BATCH} pictures each.")
@click.option("--seed", default=0, show_default=True)
def main(target: Path, steps: int, seed: int) -> None:
    cv2.setNumThreads(1)
    torch.manual_seed(seed)
    random, network = np.random.default_rng(seed), Compass()
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    pool, losses = [], []
    for step in range(1, steps + 1):
        pool += [draw_tilted(seed, step, n) for n in range(BATCH if step < 20 else DRAWN)]
        del pool[:-POOL]
        chosen = [pool[n] for n in random.integers(len(pool), size=BATCH)]
        rays, brows = map(np.array, zip(*(framed_rays(one, random) for one in chosen), strict=True))
        truth = torch.from_numpy(np.cos(BEARINGS - brows[:, None]) / SPREAD**2).float().softmax(1)
        loss = functional.cross_entropy(network(torch.from_numpy(rays)[:, None]).flatten(1), truth)
        optimizer.param_groups[0]["lr"] = RATE * min(step / 100, 1 - step / steps)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        if step % 1000 == 0 or step == steps:
            print(f"step {step}: loss {math.fsum(losses) / len(losses):.3f}", flush=True)
            example, losses = (torch.zeros(1, 1, len(DEPTHS), RAYS),), []
            torch.onnx.export(network, example, target, dynamo=False, opset_version=13)


if __name__ == "__main__":
    main()
