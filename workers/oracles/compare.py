"""Comparing probe images with strips, by either oracle."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from workers.arrays import Bytes, Floats
from workers.oracles import calibration, paper
from workers.oracles.features import features
from workers.oracles.settings import PaperOracle, check_rotation
from workers.oracles.smooth_field import estimate_fields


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
    check_rotation(oracle, any_rotation)
    if oracle:
        shares = np.array([paper.histograms(probe, strips, oracle) for probe in probes])
        return Comparisons(paper.classify(shares, oracle.classifier), paper.rotation_deg(shares))
    gallery = features(strips)
    fields = [estimate_fields(probe, gallery, any_rotation) for probe in features(probes)]
    return Comparisons(
        calibration.DEFAULT.score(np.array([*map(calibration.net_evidence, fields)]), any_rotation),
        np.array([field.rotation_deg for field in fields]),
    )
