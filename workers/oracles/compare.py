"""Comparing probe images with strips, by either oracle."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from workers.arrays import Array, Bytes, Floats
from workers.oracles import calibration, paper
from workers.oracles.features import features
from workers.oracles.settings import PaperOracle, check_rotation
from workers.oracles.smooth_field import estimate_fields

#: Strips in the form that an oracle reads: see `prepare`.
Prepared = Sequence[Bytes] | Array
#: From the smooth field's net evidence to the figure that is wanted, in place of a score.
Scale = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Comparisons:
    """A row for each probe image, and a column for each strip."""

    scores: Floats
    rotations_deg: Floats


def compare_strips(
    probes: Sequence[Bytes],
    strips: Sequence[Bytes],
    oracle: PaperOracle | None = None,
    any_rotation: bool = False,
) -> Comparisons:
    """Scores of the smooth field or, given a setting of the paper's oracle, its raw values."""
    return compare_prepared(prepare(probes, oracle), prepare(strips, oracle), oracle, any_rotation)


def prepare(strips: Sequence[Bytes], oracle: PaperOracle | None) -> Prepared:
    """The work that each strip needs only once, however many it is compared with."""
    return strips if oracle else features(strips)


def compare_prepared(
    probes: Prepared,
    gallery: Prepared,
    oracle: PaperOracle | None,
    any_rotation: bool,
    scale: Scale | None = None,
) -> Comparisons:
    check_rotation(oracle, any_rotation)
    if oracle:
        shares = np.array([paper.histograms(probe, list(gallery), oracle) for probe in probes])
        return Comparisons(paper.classify(shares, oracle.classifier), paper.rotation_deg(shares))
    fields = [estimate_fields(probe, np.asarray(gallery), any_rotation) for probe in probes]
    evidence = np.array([*map(calibration.net_evidence, fields)])
    return Comparisons(
        scale(evidence) if scale else calibration.DEFAULT.score(evidence, any_rotation),
        np.array([field.rotation_deg for field in fields]),
    )
