"""A gallery's operations, over shards and an oracle that may be here or in a cluster."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol, cast

import numpy as np

from cluster.judge import Trial
from cluster.requests import Answer, Delete, Enrol, Identify, Request, Status
from cluster.shard import PageRequest
from cluster.store import writes
from cluster.store.database import Database
from cluster.store.reads import State, current_state
from cluster.store.schema import subject_key
from cluster.stream import Query
from scheduler.fusion import group_eyes
from scheduler.protocols import Page
from scheduler.results import Found, Match
from scheduler.search import search
from workers.ranking import UNMEASURED, Key, Measured
from workers.scan import ScanProbe
from workers.sketch import make_tables


class Compute(Protocol):
    """Where the shards and the oracle run."""

    @property
    def shards(self) -> int: ...

    def pages(self, requests: Mapping[int, PageRequest]) -> list[Page]: ...

    def forget(self, query: str) -> None: ...

    def judge(self, trial: Trial, records: Sequence[int]) -> Mapping[int, Match]: ...

    def close(self) -> None: ...


class Engine:
    def __init__(self, database: Database, compute: Compute) -> None:
        self._database, self._compute = database, compute

    def run(self, request: Request[Answer]) -> Answer:
        answer: Any
        match request:
            case Identify():
                answer = self._identify(request)
            case Enrol():
                answer = writes.enrol(self._database, request)
            case Delete():
                answer = writes.delete(self._database, request)
            case _:
                answer = self._status()
        return cast(Answer, answer)

    def close(self) -> None:
        self._compute.close()
        self._database.close()

    def _identify(self, request: Identify) -> Found:
        state, options = current_state(self._database), request.options
        templates = tuple(dict.fromkeys(request.templates))
        strips = [template.strip for template in templates]
        query = Query(
            uuid.uuid4().hex,
            state.epoch,
            state.newest,
            ScanProbe.of([make_tables(strip) for strip in strips], options.any_rotation),
            _measured(state, request),
            np.array(sorted(map(subject_key, options.exclude)), np.int64),
        )
        # The paper's values are no rates, so its eyes cannot be combined.
        eyes = (0,) * len(strips) if options.oracle else group_eyes(strips)
        threshold = options.threshold_for(state.templates * len(templates))
        trial = Trial(templates, eyes, state.newest, threshold, options)
        try:
            found = search(
                QueryStreams(self._compute, query),
                partial(self._compute.judge, trial),
                options.shortlist_for(state.templates),
                options.all,
                measured=query.measured is not UNMEASURED,
            )
        finally:
            self._compute.forget(query.id)
        ranked = sorted(found.matches, key=lambda m: (-options.merit(m.score), m.subject))
        return replace(found, matches=tuple(ranked))

    def _status(self) -> Status:
        state = current_state(self._database)
        names, noise = state.measures.names, state.measures.model.noise
        return Status(
            state.subjects, state.templates, names, noise, self._compute.shards, state.format
        )


def _measured(state: State, request: Identify) -> Measured:
    values = state.measures.vector(request.measurements)
    if not np.isfinite(values).any():
        return UNMEASURED
    values = np.where(np.isfinite(values), values, np.nan)
    return state.measures.model.measured(values, request.options.covariance)


@dataclass(frozen=True)
class QueryStreams:
    compute: Compute
    query: Query

    @property
    def count(self) -> int:
        return self.compute.shards

    def pages(self, cursors: Mapping[int, Key], size: int, measured: bool) -> list[Page]:
        return self.compute.pages(
            {shard: PageRequest(self.query, at, size, measured) for shard, at in cursors.items()}
        )
