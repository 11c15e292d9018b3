"""The paper's oracle: a statistic of the histogram of block motion vectors."""

import numpy as np

from workers.arrays import Bytes, Floats
from workers.oracles.block_matching import block_vectors, textured_blocks
from workers.oracles.classifiers import STATISTICS
from workers.oracles.settings import Classifier, PaperOracle
from workers.strip import COLUMNS

#: With fewer textured blocks than this share, the vectors prove nothing.
LEAST_VOTES = 0.1


def histograms(probe: Bytes, strip: Bytes, oracle: PaperOracle) -> Floats:
    """The share of x (row 0) and y (row 1) vectors at each displacement from -Nh to Nh.

    A featureless block ties at every displacement, and all such blocks would agree on the first,
    a perfect match with everyone. So a block votes only where both strips have texture.
    """
    span = 2 * oracle.search + 1
    votes = textured_blocks(probe, oracle.block, oracle.skip_masked)
    votes &= textured_blocks(strip, oracle.block, oracle.skip_masked)
    if (count := np.count_nonzero(votes)) < LEAST_VOTES * votes.size:
        return np.full((2, span), 1 / span)
    vectors = block_vectors(probe, strip, oracle.block, oracle.search)
    counts = [np.bincount(part[votes] + oracle.search, minlength=span) for part in vectors]
    shares: Floats = np.array(counts) / count
    return shares


def classify(shares: Floats, classifier: Classifier) -> float:
    statistic, axis = classifier.split("-")
    return STATISTICS[statistic](shares["xy".index(axis)])


def rotation_deg(shares: Floats) -> float:
    """The peak of the x histogram, as the probe's counter-clockwise turn."""
    return (int(shares[0].argmax()) - len(shares[0]) // 2) * 360 / COLUMNS
