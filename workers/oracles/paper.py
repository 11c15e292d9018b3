"""The paper's oracle: a statistic of the histogram of block motion vectors."""

from collections.abc import Sequence

import numpy as np

from workers.arrays import Bytes, Floats, Integers, Mask
from workers.kernels.jit import kernel
from workers.oracles.block_matching import BlockMatcher, textured_blocks
from workers.oracles.classifiers import STATISTICS
from workers.oracles.settings import Classifier, PaperSettings
from workers.strip import COLUMNS

#: With fewer textured blocks than this share, the vectors prove nothing.
LEAST_VOTES = 0.1


def histograms(probe: Bytes, strips: Sequence[Bytes], settings: PaperSettings) -> Floats:
    """For each strip, the shares of x and of y vectors at each displacement from -Nh to Nh.

    A featureless block ties at every displacement, and all such blocks would agree on the first,
    a perfect match with everyone. So a block votes only where both strips have texture.
    """
    matcher = BlockMatcher(probe, settings.block, settings.search)
    mine = textured_blocks(probe, settings.block, settings.skip_masked)
    shares = np.zeros((len(strips), 2, 2 * settings.search + 1))
    for strip, out in zip(strips, shares, strict=True):
        theirs = textured_blocks(strip, settings.block, settings.skip_masked)
        _tally(matcher.displacements(strip), mine, theirs, out)
    return shares


@kernel
def _tally(displacements: Integers, mine: Mask, theirs: Mask, shares: Floats) -> None:
    span, votes = np.uint32(shares.shape[1]), 0
    for at in np.ndindex(displacements.shape):
        if mine[at] and theirs[at]:
            y, x = divmod(np.uint32(displacements[at]), span)
            shares[0, x] += 1
            shares[1, y] += 1
            votes += 1
    if votes < LEAST_VOTES * mine.size:
        shares[:] = 1 / span
    else:
        shares /= votes


def classify(shares: Floats, classifier: Classifier) -> Floats:
    """The classifier's value for each pair of histograms in the last two axes."""
    statistic, axis = classifier.split("-")
    return STATISTICS[statistic](shares[..., "xy".index(axis), :])


def rotation_deg(shares: Floats) -> Floats:
    """The peak of the x histogram, as the probe's counter-clockwise turn."""
    peak = shares[..., 0, :].argmax(axis=-1) - shares.shape[-1] // 2
    return np.asarray(peak * 360 / COLUMNS)
