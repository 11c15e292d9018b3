"""Where a search's candidates come from: the shards, or a list of subjects."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cluster.requests import Identify
from cluster.shard import PageRequest
from cluster.store.reads import State
from cluster.store.schema import subject_key
from cluster.stream import Query
from scheduler.protocols import END, Candidate, Page
from workers.arrays import Bytes
from workers.ranking import UNMEASURED, Key, Measured
from workers.scan import REFINED_FROM, ScanProbe
from workers.sketch import make_tables


class Shards(Protocol):
    """One division of the gallery. A search keeps to the one it began with."""

    @property
    def count(self) -> int: ...

    def pages(self, requests: Mapping[int, PageRequest]) -> list[Page]: ...

    def forget(self, query: str) -> None: ...

    def drop_deleted(self, state: State) -> None:
        """Have the shards catch up, without waiting for a search to make them."""


def make_query(state: State, strips: Sequence[Bytes], request: Identify) -> Query:
    tables, refined = [make_tables(strip) for strip in strips], state.templates >= REFINED_FROM
    return Query(
        uuid.uuid4().hex,
        state.stamp,
        state.newest,
        ScanProbe.of(tables, request.options.any_rotation, refined),
        _measured(state, request),
        np.array(sorted(map(subject_key, request.options.exclude)), np.int64),
    )


def _measured(state: State, request: Identify) -> Measured:
    values = state.measures.vector(request.measurements)
    if not np.isfinite(values).any():
        return UNMEASURED
    values = np.where(np.isfinite(values), values, np.nan)
    return state.measures.model.measured(values, request.options.covariance)


@dataclass(frozen=True)
class ShardStreams:
    shards: Shards
    query: Query

    @property
    def count(self) -> int:
        return self.shards.count

    @property
    def measured(self) -> bool:
        return self.query.measured is not UNMEASURED

    def pages(self, cursors: Mapping[int, Key], size: int, measured: bool) -> list[Page]:
        return self.shards.pages(
            {shard: PageRequest(self.query, at, size, measured) for shard, at in cursors.items()}
        )

    def close(self) -> None:
        self.shards.forget(self.query.id)


@dataclass(frozen=True)
class NamedSubjects:
    """One stream of one page, in the order of enrolment."""

    records: list[tuple[int, str]]
    count = 1
    measured = False

    def pages(self, cursors: Mapping[int, Key], size: int, measured: bool) -> list[Page]:
        return [Page([Candidate(0, 0, n, subject_key(name)) for n, name in self.records], END, 0)]

    def close(self) -> None:
        pass
