"""Scoring every pair of a set of labelled images."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from irisgrid.inputs.extractor import Extractor
from irisgrid.inputs.samples import Sample
from irisgrid.progress import Progress, silently
from irisgrid.research.tiles import score_tiles
from workers.arrays import Floats, Integers, Mask
from workers.cores import core_count, map_in_order
from workers.errors import InvalidRequest, IrisgridError
from workers.oracles.choices import SMOOTH_FIELD
from workers.oracles.protocol import Oracle
from workers.template.template import Template

#: Time and memory grow with the number of pairs: this many images make 112 million.
MAX_EVALUATED_IMAGES = 15_000
#: The score of a pair with an unusable image, which fails at every threshold.
UNUSABLE = -1.0


@dataclass(frozen=True)
class Pairs:
    """Each eye is an identity, and `scores` is symmetric."""

    samples: Sequence[Sample]
    templates: Sequence[Template | IrisgridError]
    scores: Floats
    #: The scores are its values, with the later image as the probe.
    oracle: Oracle = SMOOTH_FIELD

    def merits(self, at: Any) -> Floats:
        """The scores at an index, signed so that higher is better. An unusable pair's is least."""
        scores = self.scores[at]
        unusable = scores == UNUSABLE
        merits = scores * self.oracle.sign
        merits[unusable] = -np.inf
        return np.asarray(merits)

    @cached_property
    def usable(self) -> Mask:
        return np.array([isinstance(template, Template) for template in self.templates])

    @cached_property
    def subjects(self) -> Integers:
        return _numbered(sample.subject for sample in self.samples)

    @cached_property
    def eyes(self) -> Integers:
        return _numbered((sample.subject, sample.eye) for sample in self.samples)

    @cached_property
    def mated(self) -> Mask:
        """Each pair once, as is `unrelated`."""
        return np.tril(np.equal.outer(self.eyes, self.eyes), -1)

    @cached_property
    def unrelated(self) -> Mask:
        """Usable images of different eyes. Without its label, a subject's eye could be either."""
        labelled = np.array([sample.eye is not None for sample in self.samples])
        distinct = (self.subjects[:, None] != self.subjects) | (labelled[:, None] & labelled)
        both_usable = self.usable[:, None] & self.usable
        unrelated: Mask = np.tril(distinct & both_usable & ~self.mated, -1)
        return unrelated

    def two_eyed_visits(self) -> Iterator[list[int]]:
        """Of each subject with both eyes: the first image of each, then the second, and so on."""
        for subject in range(self.subjects.max() + 1):
            if len(eyes := np.unique(self.eyes[self.subjects == subject])) == 2:
                images = (np.flatnonzero(self.eyes == eye).tolist() for eye in eyes)
                yield from map(list, zip(*images, strict=False))

    def subset(self, keep: Mask) -> "Pairs":
        at = np.flatnonzero(keep).tolist()
        samples, templates = [self.samples[n] for n in at], [self.templates[n] for n in at]
        return Pairs(samples, templates, self.scores[np.ix_(at, at)], self.oracle)


def _numbered(labels: Iterable[object]) -> Integers:
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels])


def extract_each(
    samples: Sequence[Sample], progress: Progress = silently
) -> tuple[list[Sample], list[Any]]:
    """A sample for each picture, as a record may hold several, and its template or error."""
    extracted = map_in_order(Extractor(), samples, 2 * core_count())
    found = zip(samples, progress(extracted, len(samples), "Extracting"), strict=True)
    rows = [(replace(s, name=o.name, eye=o.eye), o.outcome) for s, some in found for o in some]
    return [sample for sample, _ in rows], [outcome for _, outcome in rows]


def unscored_pairs(
    samples: Sequence[Sample], progress: Progress = silently, oracle: Oracle = SMOOTH_FIELD
) -> Pairs:
    if len(samples) > MAX_EVALUATED_IMAGES:
        raise InvalidRequest(
            f"{len(samples):,} images are too many; the limit is {MAX_EVALUATED_IMAGES:,}"
        )
    samples, templates = extract_each(samples, progress)
    return Pairs(samples, templates, np.full((len(samples),) * 2, UNUSABLE, np.float32), oracle)


def fill_scores(pairs: Pairs, progress: Progress = silently) -> Pairs:
    usable = np.flatnonzero(pairs.usable)
    strips = [one.posed for one in pairs.templates if isinstance(one, Template)]
    for tile in score_tiles(strips, None, pairs.oracle, progress=progress):
        rows, columns = np.ix_(usable[tile.probes], usable[tile.strips])
        below = np.nonzero(rows > columns)
        later, earlier = rows[below[0], 0], columns[0, below[1]]
        pairs.scores[later, earlier] = pairs.scores[earlier, later] = tile.scores[below]
    return pairs


def score_pairs(samples: Sequence[Sample]) -> Pairs:
    return fill_scores(unscored_pairs(samples))
