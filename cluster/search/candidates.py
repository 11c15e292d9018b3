"""Where a search's candidates come from: the shards, or a list of records."""

import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cluster.control import RequestControl
from cluster.search.confirm import MatchCriteria
from cluster.shards.index import PageRequest, Query
from cluster.store import GalleryState
from scheduler.options import Covariance
from scheduler.protocols import END, Candidate, Page, PageWanted
from scheduler.rule import MatchRule
from workers.arrays import Array
from workers.pose import FOOTINGS
from workers.ranking.order import UNMEASURED, ProbeMeasurements
from workers.ranking.sketch import make_weights, turn_weights


class Shards(Protocol):
    """The gallery as `count` streams, one from each node. A search keeps those it began with."""

    @property
    def count(self) -> int: ...

    def pages(
        self, requests: Sequence[tuple[int, PageRequest]], control: RequestControl
    ) -> list[Page]:
        """Each request comes with the number of its stream."""

    def forget(self, query: str) -> None: ...

    def drop_deleted(self) -> None:
        """Have the shards catch up, without waiting for a search to make them."""


def make_query(
    state: GalleryState,
    criteria: MatchCriteria,
    measurements: Mapping[str, float],
    excluded: Iterable[int],
    refined: bool,
) -> Query:
    rule = criteria.rule
    return Query(
        uuid.uuid4().hex,
        state.stamp,
        criteria.newest,
        *weights_and_turns(rule),
        refined,
        _measured(state, measurements, rule.options.covariance),
        np.array(sorted(excluded), np.int64),
    )


def weights_and_turns(rule: MatchRule) -> tuple[Array, tuple[list[int], ...]]:
    """What the shards scan with: see `Query`."""
    weights = [make_weights(template.strip) for template in rule.templates]
    views = [turn_weights(weights[image], orientation) for image, orientation in rule.views]
    return np.array(views), tuple(map(rule.turns, FOOTINGS))


def _measured(
    state: GalleryState, measurements: Mapping[str, float], kind: Covariance
) -> ProbeMeasurements:
    if not measurements or not np.isfinite(values := state.measures.vector(measurements)).any():
        return UNMEASURED
    return state.measures.model.measured(np.where(np.isfinite(values), values, np.nan), kind)


@dataclass(frozen=True)
class ShardStreams:
    shards: Shards
    #: One for each probe.
    queries: Sequence[Query]
    control: RequestControl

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
