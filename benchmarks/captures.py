"""A data set's images, each with what extraction made of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

import irisgrid
from irisgrid.inputs.captures import read_captures
from irisgrid.research.evaluation.pairs import UNUSABLE, Pairs
from workers.cores import map_in_order

#: The default threshold for a million templates.
MILLION = 100
MANIFESTS_HELP = " Each MANIFEST lists one set, and its folder names the set."


@dataclass(frozen=True)
class Captures:
    samples: list
    #: A template or a RejectedImage for each sample.
    outcomes: list
    #: None where no iris was found.
    qualities: list

    @classmethod
    def of(cls, manifest):
        samples = irisgrid.read_samples(manifest)
        return cls(samples, *map(list, zip(*map_in_order(_extract, samples), strict=True)))

    def figure(self, name):
        return np.array([getattr(quality, name, 0) for quality in self.qualities])

    @cached_property
    def mates(self):
        """Pairs in which only those of one eye are scored."""
        count = len(self.samples)
        pairs = Pairs(self.samples, self.outcomes, np.full((count, count), UNUSABLE, np.float32))
        for eye in np.unique(pairs.eyes[pairs.usable]):
            at = np.flatnonzero(pairs.usable & (pairs.eyes == eye))
            pairs.scores[np.ix_(at, at)] = irisgrid.score_matrix([self.outcomes[n] for n in at])
        return pairs


def halves(pairs):
    """Subjects alternate, in the manifest's order, between development and the held-out half."""
    return [pairs.subjects % 2 == half for half in (0, 1)]


def _extract(sample):
    capture = read_captures(sample.image)[0]
    return capture.outcome, capture.stages and capture.stages.quality
