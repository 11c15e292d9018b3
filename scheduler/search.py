"""The search loop of Naccache and Riha: ask the oracle about candidates in increasing t_i."""

import math
from dataclasses import dataclass

from scheduler.merge import MergedStream
from scheduler.protocols import Oracle, Streams
from scheduler.results import Found, Match


@dataclass(frozen=True)
class Pace:
    """How much is asked for at a time. It changes a search's speed, and never its answer."""

    first_batch: int = 1
    growth: int = 128
    largest_batch: int = 512
    largest_page: int = 4096
    #: A first candidate with a sketch score above this is no better than chance, so the search is
    #: probably a stranger's, and a small batch would be a wasted round.
    hopeful: float = math.inf


DEFAULT_PACE = Pace()


def search(
    streams: Streams,
    oracle: Oracle,
    shortlist: int,
    find_all: bool,
    measured: bool,
    pace: Pace = DEFAULT_PACE,
) -> Found:
    """Try `shortlist` candidates, and as many again after each match if `find_all`.

    A probe with measurements then gets a second list by texture alone, which holds all that a
    search without them would try. So wrong measurements cost time, and never a match.
    """
    verdicts: dict[int, Match | None] = {}
    matches: dict[int, Match] = {}
    page_size = min(2 * shortlist // streams.count + 8, shortlist + 1, pace.largest_page)
    for by_measurements in (True, False) if measured else (False,):
        queue = MergedStream(streams, page_size, by_measurements)
        tried, batch_size = 0, pace.first_batch
        while batch := queue.take(min(batch_size, shortlist * (1 + len(matches)) - tried)):
            if not tried and batch[0].sketch_score > pace.hopeful:
                batch += queue.take(min(batch_size * pace.growth, shortlist) - len(batch))
            new = [c.record for c in batch if c.record not in verdicts and c.subject not in matches]
            verdicts |= dict.fromkeys(new) | dict(oracle(new) if new else {})
            for candidate in batch:
                if candidate.subject in matches:
                    continue
                tried += 1
                if match := verdicts[candidate.record]:
                    matches[candidate.subject] = match
                    if not find_all:
                        return Found((match,), len(verdicts), queue.scanned)
            batch_size = min(batch_size * pace.growth, pace.largest_batch)
    return Found(tuple(matches.values()), len(verdicts), queue.scanned)
