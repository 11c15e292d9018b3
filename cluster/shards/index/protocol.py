"""What a shard asks of its index, wherever that keeps the sketches."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from cluster.model.buckets import Entries, Tally
from scheduler.protocols import Page
from workers.arrays import Array, Integers
from workers.ranking.order import Key, ProbeMeasurements


@dataclass(frozen=True)
class Query:
    """What a search fixes once, for every shard to rank by."""

    id: str
    #: The write that a shard must have caught up with.
    stamp: str
    #: Records with higher numbers are left out.
    newest: int
    #: The probe's weights, as [view, column, band].
    views: Array
    #: For each footing that a sketch may have, at how many turns each view is to meet it.
    turns: Sequence[Sequence[int]]
    #: Whether eyes whose coarse stage is not promising are left out.
    refined: bool
    measured: ProbeMeasurements
    #: The sorted ids of the people to leave out.
    excluded: Integers


@dataclass(frozen=True)
class PageRequest:
    query: Query
    after: Key
    size: int
    #: If not, t_i is the texture part alone.
    by_measurements: bool


class Index(Protocol):
    """One thread at a time adds and erases, while any number search."""

    @property
    def tally(self) -> Tally: ...

    def add(self, entries: Entries) -> None: ...

    def entries(self) -> Iterator[Entries]:
        """All that it holds now, a part at a time."""

    def erase(self, records: Integers) -> None:
        """Blank these records' memory, and pass over any that are not here."""

    def search(self, requests: Sequence[PageRequest]) -> list[Page]:
        """A page for each request, from one pass over the sketches."""

    def forget(self, query: str) -> None:
        """Drop what was kept for the next page of a search that has ended."""
