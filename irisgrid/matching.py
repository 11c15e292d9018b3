"""One-to-one comparison."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from irisgrid.inputs.extraction import extract_sample, usable
from irisgrid.inputs.samples import Image, Sample
from scheduler.fusion import fuse, group_eyes
from scheduler.options import SearchOptions
from workers.oracles.compare import compare_strips
from workers.oracles.settings import PaperOracle
from workers.template import Template


@dataclass(frozen=True)
class Comparison:
    #: -10 log10 of the false match rate or, from the paper's oracle, the classifier's value.
    score: float
    #: How far the second eye is turned counter-clockwise from the first.
    rotation_deg: float


@dataclass(frozen=True)
class Verification:
    status: Literal["match", "no_match"]
    score: float
    rotation_deg: float
    threshold: float


def compare(
    a: Image, b: Image, *, any_rotation: bool = False, oracle: PaperOracle | None = None
) -> Comparison:
    """Compare two images, records or templates, by the smooth field or the paper's oracle."""
    first, second = (usable(extract_sample(Sample(image))) for image in (a, b))
    return compare_sets(first, second, any_rotation, oracle)[0]


def compare_sets(
    first: Sequence[Template],
    second: Sequence[Template],
    any_rotation: bool = False,
    oracle: PaperOracle | None = None,
) -> tuple[Comparison, int, int]:
    """One comparison of two people, and the places of their best pair of templates.

    The score is a rate for the comparison as a whole, so it is charged for the pairs tried.
    """
    probes = [template.strip for template in second]
    found = compare_strips(probes, [template.strip for template in first], oracle, any_rotation)
    merits = found.scores * (oracle.sign if oracle else 1)
    b, a = map(int, np.unravel_index(merits.argmax(), merits.shape))
    score = float(found.scores[b, a])
    if not oracle:
        score = max(0.0, fuse(merits, group_eyes(probes)) - 10 * math.log10(merits.size))
    return Comparison(score, float(found.rotations_deg[b, a])), a, b


def verdict(found: Comparison, rule: SearchOptions) -> Verification:
    threshold = rule.threshold_for(1)
    same = rule.merit(found.score) >= rule.merit(threshold)
    return Verification("match" if same else "no_match", found.score, found.rotation_deg, threshold)
