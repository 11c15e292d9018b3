"""Where a search's candidates come from: the shards, or a list of records."""

import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cluster.control import Control
from cluster.shard import PageRequest
from cluster.store import State
from cluster.stream import Query
from scheduler.options import Covariance, SearchOptions
from scheduler.protocols import END, Candidate, Page
from workers.arrays import Bytes
from workers.ranking import UNMEASURED, Key, Measured
from workers.scan import REFINED_FROM, ScanProbe
from workers.sketch import make_tables


class Shards(Protocol):
    """One division of the gallery. A search keeps to the one it began with."""

    @property
    def count(self) -> int: ...

    def pages(self, requests: Mapping[int, PageRequest], control: Control) -> list[Page]: ...

    def forget(self, query: str) -> None: ...

    def drop_deleted(self) -> None:
        """Have the shards catch up, without waiting for a search to make them."""


def make_query(
    state: State,
    strips: Sequence[Bytes],
    measurements: Mapping[str, float],
    options: SearchOptions,
    excluded: Iterable[int],
) -> Query:
    tables, refined = [make_tables(strip) for strip in strips], state.templates >= REFINED_FROM
    return Query(
        uuid.uuid4().hex,
        state.stamp,
        state.newest,
        ScanProbe.of(tables, options.any_rotation, refined),
        _measured(state, measurements, options.covariance),
        np.array(sorted(excluded), np.int64),
    )


def _measured(state: State, measurements: Mapping[str, float], kind: Covariance) -> Measured:
    values = state.measures.vector(measurements)
    if not np.isfinite(values).any():
        return UNMEASURED
    return state.measures.model.measured(np.where(np.isfinite(values), values, np.nan), kind)


@dataclass(frozen=True)
class ShardStreams:
    shards: Shards
    query: Query
    control: Control

    @property
    def count(self) -> int:
        return self.shards.count

    @property
    def measured(self) -> bool:
        return self.query.measured is not UNMEASURED

    def pages(self, cursors: Mapping[int, Key], size: int, measured: bool) -> list[Page]:
        asked = {
            shard: PageRequest(self.query, at, size, measured) for shard, at in cursors.items()
        }
        return self.shards.pages(asked, self.control)

    def close(self) -> None:
        self.shards.forget(self.query.id)


@dataclass(frozen=True)
class ListedRecords:
    """One stream of one page, in the order of enrolment."""

    #: Each record's number, and its person.
    records: Mapping[int, int]
    count = 1
    measured = False

    def pages(self, cursors: Mapping[int, Key], size: int, measured: bool) -> list[Page]:
        return [Page([Candidate(0, 0, *pair) for pair in sorted(self.records.items())], END, 0)]

    def close(self) -> None:
        pass
