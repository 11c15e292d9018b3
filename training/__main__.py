"""Train the segmenter on rendered eyes, and write it to TARGET as ONNX."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import click
import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from training import weights
from training.drawing.example import Example, draw_example
from training.network import Network
from workers.arrays import Bytes
from workers.segmentation.regions import SQUARE_SIDE, Region

BATCH = 8
#: Drawing a picture costs as much as learning from it, so each is used about `USES` times, while
#: it is among the latest `POOL`.
USES, POOL = 4, 8192
#: What a wrong pixel of each region costs. The boundaries decide where every sample is taken.
COSTS = {
    Region.PUPIL: 5.0,
    Region.IRIS: 2.5,
    Region.OPENING: 1.5,
    Region.COVERED: 1.5,
    Region.PRINT: 1.0,
}
_COSTS = torch.tensor([COSTS[region] for region in Region]).repeat_interleave(4).view(-1, 1, 1)
#: A batch with a hopeless picture in it would otherwise undo many good steps.
LARGEST_GRADIENT = 0.1
#: A picture's mistakes, as a share of its iris's area.
NEARLY_RIGHT = 0.35
#: An iris that covers less of its picture than this counts for more, but at most so many times.
SMALL_IRIS, MOST_EMPHASIS = 0.1, 8
STEPS_PER_CHECKPOINT = 1000
#: Without the processor's own instructions for it, bfloat16 is far slower than float32.
BFLOAT16 = any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "bf16"))


def batches(seed: int, guide: Network | None = None) -> Iterator[tuple[Tensor, Tensor]]:
    """Pictures and their regions, as bytes, laid out as `Network` takes and gives them."""
    random = np.random.default_rng(seed)
    pool = np.empty((POOL, 1 + len(Region), SQUARE_SIDE, SQUARE_SIDE), np.uint8)
    drawn = 0
    while True:
        for _ in range(BATCH // USES if drawn > POOL // 16 else BATCH):
            example = draw_example(seed, drawn)
            pool[drawn % POOL] = [example.image, *_steadied(example, guide)]
            drawn += 1
        batch = torch.from_numpy(pool[random.integers(min(drawn, POOL), size=BATCH)])
        batch[::2] = batch[::2].flip(3)
        regions = functional.pixel_unshuffle(batch[:, 1:], 2)
        yield batch[:, :1].contiguous(), regions.contiguous(memory_format=torch.channels_last)


def _steadied(example: Example, guide: Network | None) -> Bytes:
    """Where the guide has a picture nearly right, its answer stands in for the truth.

    A network then learns what is new, and draws familiar eyes' boundaries where it always has.
    """
    if not guide:
        return example.regions
    with torch.no_grad():
        logits = guide(torch.from_numpy(example.image)[None, None] / 255)
    guess = 255 * functional.pixel_shuffle(logits, 2)[0].sigmoid().numpy()
    errors = np.abs(guess - example.regions).sum(axis=(1, 2))
    error = errors[Region.PUPIL] + errors[Region.IRIS] + 8 * errors[Region.PRINT]
    is_right = error < NEARLY_RIGHT * example.regions[Region.IRIS].sum()
    return np.rint(guess).astype(np.uint8) if is_right else example.regions


def find_gradients(network: Network, images: Tensor, regions: Tensor) -> float:
    """Of the cross-entropy, weighed by `COSTS`. Returns the mean weighed error."""
    with torch.autocast("cpu", torch.bfloat16, enabled=BFLOAT16):
        logits = network(images / 255)
    # The error is the cross-entropy's gradient, and far quicker to find than the entropy itself.
    errors = logits.detach().float().sigmoid().sub_(regions.float(), alpha=1 / 255).mul_(_COSTS)
    irises = slice(4 * Region.IRIS, 4 * Region.IRIS + 4)
    areas = regions[:, irises].float().mean((1, 2, 3), keepdim=True) / 255
    errors[:, irises] *= (SMALL_IRIS / areas).clamp(1, MOST_EMPHASIS)
    network.zero_grad()
    logits.backward(errors.to(logits.dtype) / errors.numel())
    nn.utils.clip_grad_norm_(network.parameters(), LARGEST_GRADIENT, foreach=True)
    return float(errors[::4].abs().mean())


@click.command(help=__doc__)
@click.argument("target", type=Path)
@click.option("--steps", default=100_000, show_default=True, help=f"Of {BATCH} pictures each.")
@click.option("--start", type=Path, help="Go on from the weights in this ONNX file.")
@click.option("--steady", type=Path, help="Change little on what these weights get right.")
@click.option("--rates", nargs=2, default=(3e-3, 0.0), help="First and last step sizes [3e-3 0].")
@click.option("--seed", default=0, show_default=True)
def main(
    target: Path,
    steps: int,
    start: Path | None,
    steady: Path | None,
    rates: tuple[float, float],
    seed: int,
) -> None:
    cv2.setNumThreads(1)
    torch.manual_seed(seed)
    torch.set_flush_denormal(True)
    network = (weights.load(start) if start else Network()).to(memory_format=torch.channels_last)
    guide = weights.load(steady).eval() if steady else None
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.02, fused=True)
    errors = []
    for step, batch in enumerate(itertools.islice(batches(seed, guide), steps), 1):
        rate = rates[0] + (rates[1] - rates[0]) * step / steps
        optimizer.param_groups[0]["lr"] = rate * min(step / 200, 1)
        errors.append(find_gradients(network, *batch))
        optimizer.step()
        if step % STEPS_PER_CHECKPOINT == 0 or step == steps:
            print(f"step {step}: error {np.mean(errors[-STEPS_PER_CHECKPOINT:]):.4f}", flush=True)
            weights.save(network, target)


if __name__ == "__main__":
    main()
