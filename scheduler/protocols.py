"""What the search loop needs of shards and of an oracle, wherever they run."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from scheduler.results import Match
from workers.ranking import Key

#: The keys before and after every candidate's.
START: Key = (-math.inf, 0, 0)
END: Key = (math.inf, 0, 0)


class Candidate(NamedTuple):
    """A gallery template. Its first three fields are its key."""

    t: float
    sketch_score: int
    record: int
    subject: int


@dataclass(frozen=True)
class Page:
    """The next stretch of one shard's stream, in order. It may be empty before the stream ends."""

    candidates: list[Candidate]
    #: Where the next page resumes: the stream has no more candidates up to this key.
    cursor: Key
    #: How many sketches the shard has scanned for this search so far.
    scanned: int


class Streams(Protocol):
    """One probe's candidates, a stream from each shard in increasing t_i."""

    @property
    def count(self) -> int: ...

    def pages(self, cursors: Mapping[int, Key], size: int, measured: bool) -> list[Page]:
        """A page from each shard named. Unless `measured`, t_i is the texture part alone."""


class Oracle(Protocol):
    def __call__(self, records: Sequence[int]) -> Mapping[int, Match]:
        """The records that are confirmed as the probe's, each with its subject's best match."""
