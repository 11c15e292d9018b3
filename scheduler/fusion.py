"""One score for a subject, from several probe images and several of the subject's templates."""

import math
from collections.abc import Sequence

import numpy as np

from scheduler.options import charge
from workers.arrays import Floats

_HALF = charge(2)


def least_useful(threshold: float, eyes: Sequence[int]) -> float:
    """A subject can reach `threshold` only if one comparison scores at least this."""
    return threshold if len(set(eyes)) == 1 else min(threshold, threshold / 2)


def fuse(scores: Floats, eyes: Sequence[int]) -> float:
    """The subject's score, given a row for each view of the probe and a column for each template.

    Like a single score, it is a rate for each comparison: an unrelated subject reaches s with a
    chance of at most `scores.size * 10 ** (-s / 10)`. With two eyes, half of that chance goes to
    the best single comparison, and half to the best pair of different eyes on different templates,
    combined by Fisher's method and charged for the number of such pairs.
    """
    images, templates = scores.shape
    pairs = [(a, b) for a in range(images) for b in range(a) if eyes[a] != eyes[b]]
    if not pairs or templates == 1:
        return float(scores.max())
    order = np.argsort(-scores, axis=1)[:, :2]
    total = max(
        scores[a, j] + scores[b, k] for a, b in pairs for j in order[a] for k in order[b] if j != k
    )
    fisher = total - 10 * math.log10(1 + total * math.log(10) / 10)
    for_pairs = charge(len(pairs) * templates * (templates - 1) / scores.size)
    return max(float(scores.max()) - _HALF, float(fisher) - for_pairs - _HALF, 0)
