"""Scoring every pair of a set of labelled images."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from irisgrid.matching import try_extract
from irisgrid.samples import Sample
from workers.arrays import Floats, Integers, Mask
from workers.cores import map_in_order
from workers.errors import InvalidRequest, IrisgridError
from workers.oracles import calibration
from workers.oracles.features import features
from workers.oracles.smooth_field import estimate_fields
from workers.template import Template

#: Time and memory grow with the number of pairs: this many images make 112 million.
MAX_IMAGES = 15_000
#: The score of a pair with an unusable image, which fails at every threshold.
UNUSABLE = -1.0

#: Wraps a long loop to show its progress: the items, their number and a label.
Progress = Callable[[Iterable[Any], int, str], Iterable[Any]]


def silently(items: Iterable[Any], total: int, label: str) -> Iterable[Any]:
    return items


@dataclass(frozen=True)
class Pairs:
    """Each eye is an identity. In `scores`, which is symmetric, the later image was the probe."""

    samples: Sequence[Sample]
    templates: Sequence[Template | IrisgridError]
    scores: Floats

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
        return Pairs(samples, templates, self.scores[np.ix_(at, at)])


def _numbered(labels: Iterable[object]) -> Integers:
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels])


def score_pairs(
    samples: Sequence[Sample],
    progress: Progress = silently,
    scale: Callable[[Floats], Floats] = calibration.DEFAULT.score,
) -> Pairs:
    """`scale` turns the oracle's net evidence into scores."""
    if len(samples) > MAX_IMAGES:
        raise InvalidRequest(f"{len(samples):,} images are too many; the limit is {MAX_IMAGES:,}")
    templates = list(progress(map_in_order(try_extract, samples), len(samples), "Extracting"))
    usable = np.flatnonzero([isinstance(template, Template) for template in templates])
    planes = features([templates[n].strip for n in usable])
    scores = np.full((len(samples), len(samples)), UNUSABLE, np.float32)

    def score_row(n: int) -> None:
        row = scale(calibration.net_evidence(estimate_fields(planes[n], planes[:n])))
        scores[usable[n], usable[:n]] = scores[usable[:n], usable[n]] = row

    # Long and short rows are mixed, so that progress is even.
    rows = np.random.default_rng(0).permutation(len(usable))
    for _ in progress(map_in_order(score_row, rows), len(rows), "Comparing"):
        pass
    return Pairs(samples, templates, scores)
