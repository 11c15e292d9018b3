"""What the search loop needs of shards and of an oracle, wherever they run."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from scheduler.found import Match
from workers.ranking.order import Key

#: The keys before and after every candidate's.
START: Key = (-math.inf, 0, 0)
END: Key = (math.inf, 0, 0)

#: Of a record that the oracle has settled: its subject's best match if it is the probe's, and else
#: the record's own best score, if it was compared.
Settled = Match | float | None
Confirmed = Mapping[int, Settled]


class Candidate(NamedTuple):
    """A gallery template. Its first three fields are its key."""

    t: float
    sketch_score: int
    record: int
    subject: int
    #: The view of the probe that its sketch fits best.
    view: int = 0


class PageWanted(NamedTuple):
    #: The probe's place among those that are searched for together.
    probe: int
    shard: int
    after: Key
    size: int
    #: If not, t_i is the texture part alone.
    by_measurements: bool


@dataclass(frozen=True)
class Page:
    """The next stretch of one shard's stream, in order. It may be empty before the stream ends."""

    candidates: list[Candidate]
    #: Where the next page resumes: the stream has no more candidates up to this key.
    cursor: Key
    #: How many sketches the shard has scanned for this search so far.
    scanned: int


class CandidateStreams(Protocol):
    """For each probe, a stream of candidates from each shard, in increasing t_i."""

    @property
    def count(self) -> int: ...

    def pages(self, wanted: Sequence[PageWanted]) -> list[Page]: ...


class AskOracle(Protocol):
    def __call__(self, questions: Mapping[int, Sequence[Candidate]], /) -> Mapping[int, Confirmed]:
        """Both are by the probe's place. A candidate without a verdict is not the probe's."""
