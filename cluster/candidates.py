"""Where a search's candidates come from: the shards, or a list of records."""

import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cluster.control import Control
from cluster.index import PageRequest, Query
from cluster.judge import Criteria
from cluster.store import State
from scheduler.options import Covariance
from scheduler.protocols import END, Candidate, Page, PageWanted
from scheduler.views import turns_of, weights_of
from workers.ranking import UNMEASURED, Measured


class Shards(Protocol):
    """One division of the gallery. A search keeps to the one it began with."""

    @property
    def count(self) -> int: ...

    def pages(self, requests: Sequence[tuple[int, PageRequest]], control: Control) -> list[Page]:
        """Each request comes with the number of its shard."""

    def forget(self, query: str) -> None: ...

    def drop_deleted(self) -> None:
        """Have the shards catch up, without waiting for a search to make them."""


def make_query(
    state: State,
    criteria: Criteria,
    measurements: Mapping[str, float],
    excluded: Iterable[int],
    refined: bool,
) -> Query:
    return Query(
        uuid.uuid4().hex,
        state.stamp,
        criteria.newest,
        weights_of(criteria.templates, criteria.views, turns_of(criteria.options)),
        refined,
        _measured(state, measurements, criteria.options.covariance),
        np.array(sorted(excluded), np.int64),
    )


def _measured(state: State, measurements: Mapping[str, float], kind: Covariance) -> Measured:
    if not measurements or not np.isfinite(values := state.measures.vector(measurements)).any():
        return UNMEASURED
    return state.measures.model.measured(np.where(np.isfinite(values), values, np.nan), kind)


@dataclass(frozen=True)
class ShardStreams:
    shards: Shards
    #: One for each probe.
    queries: Sequence[Query]
    control: Control

    @property
    def count(self) -> int:
        return self.shards.count

    def pages(self, wanted: Sequence[PageWanted]) -> list[Page]:
        requests = [
            (shard, PageRequest(self.queries[probe], after, size, by_measurements))
            for probe, shard, after, size, by_measurements in wanted
        ]
        return self.shards.pages(requests, self.control)

    def close(self) -> None:
        for query in self.queries:
            self.shards.forget(query.id)


@dataclass(frozen=True)
class ListedRecords:
    """For one probe, one stream of one page, in the order of enrolment."""

    #: Each record's number, and its person.
    records: Mapping[int, int]
    count = 1

    def pages(self, wanted: Sequence[PageWanted]) -> list[Page]:
        return [Page([Candidate(0, 0, *pair) for pair in sorted(self.records.items())], END, 0)]

    def close(self) -> None:
        pass
