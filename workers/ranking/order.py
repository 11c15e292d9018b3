"""t_i, the cheap score that orders candidates: a measured part plus a texture part.

Both are non-negative and on the scale of -2 log likelihood.
"""

import heapq
from dataclasses import dataclass

import numpy as np

from workers.arrays import Floats, Integers
from workers.kernels.jit import kernel
from workers.ranking.scan import VIEW_BITS
from workers.ranking.sketch import STEPS

#: The most that measurements can count against a candidate: five deviations.
CAP = 25.0
#: A sketch this many deviations better than chance has a texture part of zero.
CONVINCING = 6.0

#: Candidates are ordered by t_i, then sketch score, then record number.
Key = tuple[float, int, int]
#: No sketch score lies outside these.
BEST_SCORE, WORST_SCORE = -(2**20), 2**20


@dataclass(frozen=True)
class ProbeMeasurements:
    """A probe's measurements, bias removed and NaN where missing, and their noise covariance."""

    values: Floats
    covariance: Floats


UNMEASURED = ProbeMeasurements(np.empty(0), np.empty((0, 0)))


@kernel
def texture_part(score: int | np.integer) -> float:
    lead = min(max(-score / STEPS, 0.0), CONVINCING)
    return CONVINCING**2 - lead * lead


@kernel
def _score_limit(t: float) -> int:
    """Every sketch score whose texture part is at most `t` lies below this."""
    lead = CONVINCING**2 - t
    return int(2 - np.sqrt(lead) * STEPS) if lead > 0 else WORST_SCORE


@kernel
def measured_part(values: Floats, covariance: Floats, record: Floats, scratch: Floats) -> float:
    """The squared Mahalanobis distance over the dimensions that both have, up to CAP.

    A Cholesky factor is built a row at a time, m_1 first, and each row adds a square. So the
    result is never below m_1's own term, even after rounding, which range pruning relies on.
    `scratch` has a row for each dimension and two more columns than that.
    """
    total, used = 0.0, 0
    whitened, dimension = len(values), len(values) + 1
    for j in range(min(len(values), len(record))):
        gap = values[j] - record[j]
        if np.isnan(gap):
            continue
        row, variance = scratch[used], covariance[j, j]
        for k in range(used):
            shared = covariance[j, int(scratch[k, dimension])]
            for m in range(k):
                shared -= row[m] * scratch[k, m]
            row[k] = shared / scratch[k, k]
            variance -= row[k] * row[k]
            gap -= row[k] * scratch[k, whitened]
        total += gap * gap / variance
        if not total < CAP:
            return CAP
        row[used] = np.sqrt(variance)
        row[whitened], row[dimension] = gap / row[used], j
        used += 1
    return total


@kernel
def lowest(
    hits: Integers,
    records: Integers,
    subjects: Integers,
    measurements: Floats,
    values: Floats,
    covariance: Floats,
    newest: int,
    excluded: Integers,
    after: Key,
    before: Key,
    count: int,
) -> list[tuple[float, int, int, int, int]]:
    """Of the scan's hits, the `count` lowest between two keys, in any order.

    Each is (t_i, sketch score, record, subject, view). It passes over rows that are deleted (record
    0), newer than `newest`, or of a subject in the sorted array `excluded`.
    """
    scratch = np.empty((len(values), len(values) + 2))
    # A heap of negated keys, whose top is the worst candidate kept.
    kept = [(0.0, 0, 0, 0, 0) for _ in range(0)]
    limit = _score_limit(before[0])
    for hit in range(hits.shape[1]):
        row, score = hits[0, hit], int(np.int64(hits[1, hit])) >> VIEW_BITS
        if score >= limit or not 0 < records[row] <= newest:
            continue
        record = records[row]
        t = texture_part(score) + measured_part(values, covariance, measurements[row], scratch)
        if not after < (t, score, record) < before or _among(excluded, subjects[row]):
            continue
        view = int(np.int64(hits[1, hit])) % 2**VIEW_BITS
        heapq.heappush(kept, (-t, -score, -record, subjects[row], view))
        if len(kept) > count:
            worst = heapq.heappop(kept)
            before = (-worst[0], -worst[1], -worst[2])
            limit = _score_limit(before[0])
    return [(-t, -score, -record, subject, view) for t, score, record, subject, view in kept]


@kernel
def _among(ordered: Integers, value: int) -> bool:
    at = np.searchsorted(ordered, value)
    return bool(at < len(ordered) and ordered[at] == value)
