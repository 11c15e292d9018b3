"""Scoring every pair of a set of labelled images."""

from collections.abc import Iterable, Sequence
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


def score_pairs(
    samples: Sequence[Sample],
    progress: Progress = silently,
    oracle: Oracle = SMOOTH_FIELD,
) -> Pairs:
    if len(samples) > MAX_EVALUATED_IMAGES:
        raise InvalidRequest(
            f"{len(samples):,} images are too many; the limit is {MAX_EVALUATED_IMAGES:,}"
        )
    samples, templates = extract_each(samples, progress)
    usable = np.flatnonzero([isinstance(template, Template) for template in templates])
    strips = [templates[n].posed for n in usable]
    scores = np.full((len(samples), len(samples)), UNUSABLE, np.float32)
    for tile in score_tiles(strips, None, oracle, progress=progress):
        rows, columns = np.ix_(usable[tile.probes], usable[tile.strips])
        below = np.nonzero(rows > columns)
        later, earlier = rows[below[0], 0], columns[0, below[1]]
        scores[later, earlier] = scores[earlier, later] = tile.scores[below]
    return Pairs(samples, templates, scores, oracle)
