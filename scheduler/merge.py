"""One priority queue over the shards' streams."""

import heapq
from collections import deque
from collections.abc import Sequence

from scheduler.protocols import END, START, Candidate, Page
from workers.ranking.order import Key


class MergedStream:
    """Candidates from all shards in increasing t_i.

    The heap holds each shard's next candidate or, when its page is spent, its cursor. A shard is
    asked for more only once its cursor is at the top, so an early match cuts the scan short.
    """

    def __init__(self, shards: int) -> None:
        self._waiting: list[deque[Candidate]] = [deque() for _ in range(shards)]
        self._cursors = [START] * shards
        self._scanned = [0] * shards
        self._heap = [(START, shard) for shard in range(shards)]

    @property
    def scanned(self) -> int:
        return sum(self._scanned)

    @property
    def ended(self) -> bool:
        return self._heap[0][0] == END

    def spent(self) -> dict[int, Key]:
        """The cursors to go on from, if none can be taken. All go at once, to scan side by side."""
        if self._waiting[self._heap[0][1]]:
            return {}
        return {s: at for s, at in enumerate(self._cursors) if at != END and not self._waiting[s]}

    def add(self, pages: dict[int, Page]) -> None:
        for shard, page in pages.items():
            self._waiting[shard].extend(page.candidates)
            self._cursors[shard], self._scanned[shard] = page.cursor, page.scanned
        self._heap = sorted((self._head(shard), shard) for shard in range(len(self._cursors)))

    def take(self, most: int) -> list[Candidate]:
        """Up to `most` candidates, of those at hand that no shard can have a better one than."""
        taken: list[Candidate] = []
        while len(taken) < most and self._waiting[shard := self._heap[0][1]]:
            taken.append(self._waiting[shard].popleft())
            heapq.heapreplace(self._heap, (self._head(shard), shard))
        return taken

    def _head(self, shard: int) -> Key:
        return self._waiting[shard][0][:3] if self._waiting[shard] else self._cursors[shard]


def merge_pages(pages: Sequence[Page], size: int) -> Page:
    """One page from those that several parts of a stream gave for the same request."""
    if len(pages) == 1:
        return pages[0]
    cursor = min(page.cursor for page in pages)
    candidates = sorted(c for page in pages for c in page.candidates if c[:3] <= cursor)
    if len(candidates) > size:
        candidates, cursor = candidates[:size], candidates[size - 1][:3]
    return Page(candidates, cursor, sum(page.scanned for page in pages))
