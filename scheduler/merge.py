"""One priority queue over the shards' streams."""

import heapq
from collections import deque

from scheduler.protocols import END, START, Candidate, Streams
from workers.ranking import Key


class MergedStream:
    """Candidates from all shards in increasing t_i.

    The heap holds each shard's next candidate or, when its page is spent, its cursor. A shard is
    asked for more only once its cursor is at the top, so an early match cuts the scan short.
    """

    def __init__(self, streams: Streams, page_size: int, measured: bool) -> None:
        self._streams, self._page_size, self._measured = streams, page_size, measured
        self._waiting: list[deque[Candidate]] = [deque() for _ in range(streams.count)]
        self._cursors = [START] * streams.count
        self._scanned = [0] * streams.count
        self._heap = [(START, shard) for shard in range(streams.count)]

    @property
    def scanned(self) -> int:
        return sum(self._scanned)

    def take(self, most: int) -> list[Candidate]:
        """Up to `most` candidates: those at hand, and none only when all streams have ended."""
        taken: list[Candidate] = []
        while len(taken) < most:
            key, shard = self._heap[0]
            if self._waiting[shard]:
                taken.append(self._waiting[shard].popleft())
                heapq.heapreplace(self._heap, (self._head(shard), shard))
            elif taken or key == END:
                break
            else:
                self._refill()
        return taken

    def _head(self, shard: int) -> Key:
        return self._waiting[shard][0][:3] if self._waiting[shard] else self._cursors[shard]

    def _refill(self) -> None:
        """Ask all spent shards at once, so that they scan side by side."""
        spent = {s: at for s, at in enumerate(self._cursors) if at != END and not self._waiting[s]}
        pages = self._streams.pages(spent, self._page_size, self._measured)
        for shard, page in zip(spent, pages, strict=True):
            self._waiting[shard].extend(page.candidates)
            self._cursors[shard], self._scanned[shard] = page.cursor, page.scanned
        self._heap = sorted((self._head(shard), shard) for shard in range(len(self._cursors)))
