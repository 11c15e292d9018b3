"""One probe's search so far: whom it has tried, whom it has found, and whether to stop."""

import math
from dataclasses import dataclass

from scheduler.found import Found, Match
from scheduler.merge import MergedStream
from scheduler.protocols import Candidate, Confirmed, Page, PageWanted, Settled
from scheduler.strangers import StrangerTally


@dataclass(frozen=True)
class Pacing:
    """How much is asked for at a time. It changes a search's speed, and never its answer."""

    first_batch: int = 1
    growth: int = 128
    largest_page: int = 4096
    #: A first candidate with a sketch score above this is no better than chance. The search is then
    #: probably a stranger's, whose whole list might as well be tried side by side.
    hopeful: float = math.inf


@dataclass(frozen=True)
class ShortListRules:
    #: Candidates to try, and as many again after each match if `find_all`.
    length: int
    find_all: bool = False
    #: A probe with measurements gets a second list by texture alone, which holds all that a search
    #: without them would try. So wrong measurements cost time, and never a match.
    measured: bool = False
    pace: Pacing = Pacing()
    #: Where those who do not match are counted.
    tally: StrangerTally | None = None


class ShortList:
    def __init__(self, probe: int, rules: ShortListRules, shards: int) -> None:
        self.probe, self.done = probe, False
        self._rules, self._shards = rules, shards
        #: By record, and by subject.
        self._verdicts: dict[int, Settled] = {}
        self._matches: dict[int, Match] = {}
        self._high_scorers = set[int]()
        self._oracle_calls = self._tried = self._batch_size = 0
        self._batch: list[Candidate] = []
        self._begin(rules.measured)

    @property
    def found(self) -> Found:
        matches, people = tuple(self._matches.values()), tuple(self._matches)
        tally = self._rules.tally if self._rules.find_all or not matches else None
        tally = tally and tally.having_seen(len(self._high_scorers - self._matches.keys()))
        return Found(
            matches, self._oracle_calls, self._queue.scanned, people=people, strangers=tally
        )

    def pages_wanted(self) -> list[PageWanted]:
        length = self._rules.length
        size = min(2 * length // self._shards + 8, length + 1, self._rules.pace.largest_page)
        return [
            PageWanted(self.probe, shard, cursor, size, self._by_measurements)
            for shard, cursor in self._queue.spent().items()
        ]

    def add(self, pages: dict[int, Page]) -> None:
        self._queue.add(pages)

    def next_candidates(self) -> list[Candidate]:
        """Those of the next batch that are not settled yet."""
        pace = self._rules.pace
        self._batch = self._queue.take(min(self._batch_size, self._left))
        if self._batch and not self._tried and self._batch[0].sketch_score > pace.hopeful:
            self._batch += self._queue.take(self._left - len(self._batch))
        if self._batch:
            self._batch_size = min(self._batch_size * pace.growth, self._left)
        new = [
            candidate
            for candidate in self._batch
            if candidate.record not in self._verdicts and candidate.subject not in self._matches
        ]
        self._verdicts |= {candidate.record: None for candidate in new}
        self._oracle_calls += len(new)
        return new

    def settle(self, verdicts: Confirmed) -> None:
        """Go through the batch in order, as if the oracle had been asked about one at a time."""
        self._verdicts |= verdicts
        for candidate in self._batch:
            if candidate.subject in self._matches:
                continue
            self._tried += 1
            if isinstance(verdict := self._verdicts[candidate.record], Match):
                self._matches[candidate.subject] = verdict
                if not self._rules.find_all:
                    self.done = True
                    return
            elif verdict and self._rules.tally and verdict >= self._rules.tally.score:
                self._high_scorers.add(candidate.subject)
        if self._left <= 0 or self._queue.ended:
            self.done = not self._by_measurements
            if not self.done:
                self._begin(by_measurements=False)

    @property
    def _left(self) -> int:
        return self._rules.length * (1 + len(self._matches)) - self._tried

    def _begin(self, by_measurements: bool) -> None:
        self._queue, self._by_measurements = MergedStream(self._shards), by_measurements
        self._tried, self._batch_size = 0, self._rules.pace.first_batch
