"""The index in main memory, scanned by the processor."""

import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence

import numpy as np

from cluster.model.buckets import Entries, Tally
from cluster.shards.index.paging import PageDraft, ScanProgress
from cluster.shards.index.protocol import PageRequest
from cluster.shards.index.sorted_run import SortedRun
from scheduler.protocols import Page
from workers.arrays import Integers

#: Runs merge until they would pass this size, so that no write sorts more records than this.
LARGEST_RUN = 2**17
#: The most scans kept for their next page. One that was dropped is scanned again.
KEPT_SCANS = 128


class ProcessorIndex:
    def __init__(self) -> None:
        #: A search goes on with the runs that it began with.
        self.runs: tuple[SortedRun, ...] = ()
        self._lock = threading.Lock()
        self._kept: OrderedDict[str, ScanProgress] = OrderedDict()

    @property
    def tally(self) -> Tally:
        runs = self.runs
        return Tally(sum(r.living_count for r in runs), sum(r.living_total for r in runs))

    def add(self, entries: Entries) -> None:
        footings = np.flatnonzero(np.bincount(entries.footings))
        for footing in footings:
            rows = np.flatnonzero(entries.footings == footing) if len(footings) > 1 else np.s_[:]
            own = [column[rows] for column in entries]
            # A load's parts are about a run long. A sliver cut from one would be merged with the
            # next, and the copies made for that would stay in the heap.
            count = max(1, len(own[0]) // LARGEST_RUN)
            for columns in zip(*(np.array_split(column, count) for column in own), strict=True):
                self._add_run(Entries(*columns))

    def entries(self) -> Iterator[Entries]:
        return map(SortedRun.living, self.runs)

    def erase(self, records: Integers) -> None:
        before = self.runs
        self.runs = tuple(kept for run in before for kept in _without(run, records))
        with self._lock:
            # A kept scan may hold a run that has since been merged, and was not erased.
            self._kept = OrderedDict(
                (query, kept) for query, kept in self._kept.items() if kept.runs is before
            )

    def search(self, requests: Sequence[PageRequest]) -> list[Page]:
        with self._lock:
            # A scan is taken out while in use, so that a repeated request never shares it.
            earlier = [self._kept.pop(request.query.id, None) for request in requests]
        scans = [
            k or ScanProgress(self.runs, r.query) for k, r in zip(earlier, requests, strict=True)
        ]
        drafts = [PageDraft(*pair) for pair in zip(scans, requests, strict=True)]
        # All take their turn at a run while it is in the processor's cache.
        for number in range(max((len(scan.runs) for scan in scans), default=0)):
            for draft in drafts:
                draft.visit(number)
        with self._lock:
            self._kept.update((scan.query.id, scan) for scan in scans)
            while len(self._kept) > KEPT_SCANS:
                self._kept.popitem(last=False)
        return [draft.page() for draft in drafts]

    def forget(self, query: str) -> None:
        with self._lock:
            self._kept.pop(query, None)

    def _add_run(self, entries: Entries) -> None:
        """It is merged with those no larger than twice its size, so a record moves log n times."""
        footing, parts, size = entries.footings[0], [entries], len(entries.records)
        runs = [run for run in self.runs if run.footing == footing]
        others = [run for run in self.runs if run.footing != footing]
        while runs and len(runs[-1]) <= min(2 * size, LARGEST_RUN - size):
            size += len(runs[-1])
            parts.append(runs.pop().living())
        self.runs = (*others, *runs, SortedRun.of(parts[::-1]))


def _without(run: SortedRun, deleted: Integers) -> list[SortedRun]:
    """Erase records from a run, and rebuild it once half of it is gone."""
    run.erase(deleted)
    if 2 * run.living_count > len(run):
        return [run]
    return [SortedRun.of([run.living()])] if run.living_count else []
