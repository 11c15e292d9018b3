"""One probe's pages of candidates from one index, with range pruning on m_1."""

import math
from collections.abc import Sequence

import numpy as np

from cluster.shards.index.protocol import PageRequest, Query
from cluster.shards.index.sorted_run import SortedRun
from scheduler.protocols import END, Candidate, Page
from workers.arrays import Array, Integers
from workers.ranking.order import BEST_SCORE, CAP, UNMEASURED, Key, ProbeMeasurements, lowest
from workers.ranking.scan import BLOCK, scan
from workers.ranking.sketch import CIRCLE, turn_weights

#: The window round the probe's m_1 widens until all outside it have at least this t_i, in turn.
BOUNDS = (1.5, 4.5, 10.0, CAP)
#: A page returns early, and empty, after this many sketches times views: about half a second's
#: work. The search can then be stopped, and others get their turn.
SCAN_AT_ONCE = 2**26
#: A scan that is not refined costs this many times as much.
UNREFINED_COST = 8
_NO_HITS = np.empty((2, 0), np.int32)


def scan_cost(query: Query, footing: int = 0) -> int:
    """Of one sketch, on the scale of `SCAN_AT_ONCE`."""
    return sum(query.turns[footing]) * (1 if query.refined else UNREFINED_COST)


class ScanProgress:
    """Remembers the hits of the scan so far. They change no candidate, and save a rescan."""

    def __init__(self, runs: Sequence[SortedRun], query: Query) -> None:
        self.runs, self.query, self.scanned, self.cost = runs, query, 0, 0
        self._turned: dict[int, tuple[Array, list[int]]] = {}
        self._hits = [_NO_HITS] * len(runs)
        self._unscanned = [run.blocks_up_to(query.newest) for run in runs]

    def hits(self, number: int, low: float, high: float) -> Integers:
        """Of a run, as `scan` gives them: at least all whose m_1 is missing or in this interval."""
        run, query = self.runs[number], self.query
        blocks, self._unscanned[number] = run.part_blocks(self._unscanned[number], low, high)
        if len(blocks):
            found, before = (
                scan(*run.sketches, blocks, self.turned(run.footing)[0], query.refined),
                self._hits[number],
            )
            self._hits[number] = np.hstack((before, found)) if before.size else found
            padding = max(0, (int(blocks[-1]) + 1) * BLOCK - len(run))
            self.scanned += len(blocks) * BLOCK - padding
            self.cost += len(blocks) * BLOCK * scan_cost(query, run.footing)
        return self._hits[number]

    def turned(self, footing: int) -> tuple[Array, list[int]]:
        """The weights of each turn that sketches of this footing meet, and the view of each."""
        if footing not in self._turned:
            counts = enumerate(self.query.turns[footing])
            turns = [(view, CIRCLE * n // count) for view, count in counts for n in range(count)]
            weights = [turn_weights(self.query.views[view], "upright", by) for view, by in turns]
            self._turned[footing] = np.array(weights), [view for view, _ in turns]
        return self._turned[footing]


class PageDraft:
    """The best candidates of the runs that it has visited."""

    def __init__(self, progress: ScanProgress, request: PageRequest) -> None:
        self._progress, self._request = progress, request
        self._measured = progress.query.measured if request.by_measurements else UNMEASURED
        bound, self._low, self._high = _window(self._measured, request.after[0])
        self._before: Key = END if bound == math.inf else (bound, BEST_SCORE - 1, 0)
        self._found: list[tuple[float, int, int, int, int]] = []
        self._allowed = progress.cost + SCAN_AT_ONCE
        self._cut_short = False

    def visit(self, number: int) -> None:
        progress, request = self._progress, self._request
        if number >= len(progress.runs):
            return
        if progress.cost > self._allowed:
            self._cut_short = True
            return
        run, hits = progress.runs[number], progress.hits(number, self._low, self._high)
        if not hits.size:
            return
        best = lowest(
            hits,
            run.records,
            run.people,
            run.measurements,
            self._measured.values,
            self._measured.covariance,
            progress.query.newest,
            progress.query.excluded,
            request.after,
            self._before,
            request.size,
        )
        views = progress.turned(run.footing)[1]
        self._found += [(*candidate[:-1], views[candidate[-1]]) for candidate in best]
        self._found = sorted(self._found)[: request.size]
        if len(self._found) == request.size:
            self._before = self._found[-1][:3]

    def page(self) -> Page:
        if self._cut_short:
            return Page([], self._request.after, self._progress.scanned)
        return Page(list(map(Candidate._make, self._found)), self._before, self._progress.scanned)


def _window(measured: ProbeMeasurements, reached: float) -> tuple[float, float, float]:
    """The next bound on t_i above `reached`, and the interval of m_1 outside which it holds."""
    if reached >= CAP or not len(measured.values) or math.isnan(measured.values[0]):
        return math.inf, -math.inf, math.inf
    bound = next(bound for bound in BOUNDS if bound > reached)
    # The slack keeps rounding from leaving out a record just inside the bound.
    reach = math.sqrt(bound * measured.covariance[0, 0]) * (1 + 1e-9)
    return bound, measured.values[0] - reach, measured.values[0] + reach
