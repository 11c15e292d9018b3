"""Comparing probe images with strips, by either oracle."""

from collections.abc import Sequence

from workers.arrays import Bytes
from workers.oracles.choices import SMOOTH_FIELD
from workers.oracles.protocol import Comparisons, Oracle


def compare_strips(
    probes: Sequence[Bytes],
    strips: Sequence[Bytes],
    oracle: Oracle = SMOOTH_FIELD,
    any_rotation: bool = False,
) -> Comparisons:
    return oracle.compare(oracle.prepare(probes), oracle.prepare(strips), any_rotation)
