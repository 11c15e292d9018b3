"""One probe's stream of candidates from one shard, with range pruning on m_1."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cluster.run import Run
from scheduler.protocols import END, Candidate, Page
from workers.arrays import Integers
from workers.ranking import CAP, UNMEASURED, Key, Measured, lowest
from workers.scan import BLOCK, WORST, ScanProbe

#: The window round the probe's m_1 widens until all outside it have at least this t_i, in turn.
BOUNDS = (1.5, 4.5, 10.0, CAP)
#: A page returns early, and empty, after this many sketches times views: about half a second's
#: work. The search can then be stopped, and others get their turn.
SCAN_AT_ONCE = 2**24


@dataclass(frozen=True)
class Query:
    """What a search fixes once, for every shard to rank by."""

    id: str
    stamp: str
    newest: int
    probe: ScanProbe
    measured: Measured
    #: The sorted ids of the people to leave out.
    excluded: Integers


class Stream:
    """Remembers the sketch scores found so far. They change no candidate, and save a rescan."""

    def __init__(self, runs: Sequence[Run], query: Query) -> None:
        self.runs, self._query = runs, query
        # The system lends memory only to the parts of these that a pruned search touches.
        self._scores = [np.empty(len(run.blocks) * BLOCK, np.int16) for run in runs]
        self._done: list[list[range]] = [[] for _ in runs]
        self._scanned = 0

    def page(self, after: Key, size: int, by_measurements: bool) -> Page:
        measured = self._query.measured if by_measurements else UNMEASURED
        bound, low, high = _window(measured, after[0])
        before: Key = END if bound == math.inf else (bound, -WORST - 2, 0)
        found: list[tuple[float, int, int, int]] = []
        allowed = self._scanned + SCAN_AT_ONCE // len(self._query.probe.views)
        for run, scores, done in zip(self.runs, self._scores, self._done, strict=True):
            if self._scanned > allowed:
                return Page([], after, self._scanned)
            for blocks in run.blocks_within(low, high):
                self._scan(run, scores, done, blocks)
                rows = slice(blocks.start * BLOCK, blocks.stop * BLOCK)
                found += lowest(
                    scores[rows],
                    run.records[rows],
                    run.people[rows],
                    run.measurements[rows],
                    measured.values,
                    measured.covariance,
                    self._query.newest,
                    self._query.excluded,
                    after,
                    before,
                    size,
                )
                found = sorted(found)[:size]
                if len(found) == size:
                    before = found[-1][:3]
        return Page([Candidate(*fields) for fields in found], before, self._scanned)

    def _scan(self, run: Run, scores: Integers, done: list[range], blocks: range) -> None:
        """Score the gaps that the stretches in `done` leave in these blocks."""
        start = blocks.start
        for scored in sorted([*done, range(blocks.stop, blocks.stop)], key=lambda r: r.start):
            if start < (stop := min(scored.start, blocks.stop)):
                self._query.probe.score(run.blocks[start:stop], scores[start * BLOCK :])
                self._scanned += min(stop * BLOCK, len(run)) - start * BLOCK
                done.append(range(start, stop))
            start = max(start, scored.stop)


def _window(measured: Measured, reached: float) -> tuple[float, float, float]:
    """The next bound on t_i above `reached`, and the interval of m_1 outside which it holds."""
    if reached >= CAP or not len(measured.values) or math.isnan(measured.values[0]):
        return math.inf, -math.inf, math.inf
    bound = next(bound for bound in BOUNDS if bound > reached)
    # The slack keeps rounding from leaving out a record just inside the bound.
    reach = math.sqrt(bound * measured.covariance[0, 0]) * (1 + 1e-9)
    return bound, measured.values[0] - reach, measured.values[0] + reach
