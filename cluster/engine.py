"""A gallery's operations, over shards and an oracle that may be here or in a cluster."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any, Protocol, cast

from cluster.candidates import NamedSubjects, Shards, ShardStreams, make_query
from cluster.judge import Trial
from cluster.requests import (
    Answer,
    ClusterStatus,
    Dedupe,
    Delete,
    Duplicate,
    Enrol,
    Fetch,
    Held,
    Identify,
    Known,
    Lookup,
    Request,
    Status,
)
from cluster.store import audit, writes
from cluster.store.database import Database
from cluster.store.reads import State, current_state, of_subject, records_of
from scheduler.fusion import group_eyes
from scheduler.results import Found, Match
from scheduler.search import Pace, search
from workers.sketch import chance_score
from workers.template import Template

#: Above the number of every write.
LATEST = 2**62


class Compute(Protocol):
    """Where the shards and the oracle run."""

    @property
    def shards(self) -> Shards: ...

    def judge(self, trial: Trial, records: Sequence[int]) -> Mapping[int, Match]: ...

    def find_duplicates(self, request: Dedupe) -> tuple[Duplicate, ...]: ...

    def describe(self, state: State) -> ClusterStatus | None: ...

    def close(self) -> None: ...


class Engine:
    def __init__(self, database: Database, compute: Compute) -> None:
        self._database, self._compute = database, compute

    def run(self, request: Request[Answer]) -> Answer:
        answer: Any
        match request:
            case Identify():
                answer = self.search(request)
                self._audit(request, [match.subject for match in answer.matches])
            case Enrol():
                answer = writes.enrol(self._database, request)
            case Delete():
                answer = writes.delete(self._database, request)
                self._compute.shards.drop_deleted(current_state(self._database))
            case Fetch():
                held = of_subject(self._database, request.subject, LATEST)
                answer = tuple(Held(h.eye, Template(h.strip.tobytes(), h.digest)) for h in held)
                self._audit(request, [request.subject])
            case Lookup():
                # In this order, a subject that the write has just added comes with its answer.
                names = {name for _, name in records_of(self._database, request.subjects, LATEST)}
                with self._database.reading() as connection:
                    done = writes.answer_to(connection, request.write or "")
                answer = Known(tuple(sorted(names)), done and tuple(map(int, done)))
            case Dedupe():
                answer = self._compute.find_duplicates(request)
                if answer or not request.after:
                    self._audit(request, [name for pair in answer for name in pair.subjects])
            case _:
                answer = self._status()
        return cast(Answer, answer)

    def close(self) -> None:
        self._compute.close()
        self._database.close()

    def search(self, request: Identify) -> Found:
        state, options = current_state(self._database), request.options
        templates = tuple(dict.fromkeys(request.templates))
        strips = [template.strip for template in templates]
        streams: ShardStreams | NamedSubjects
        if options.among is None:
            streams = ShardStreams(self._compute.shards, make_query(state, strips, request))
            size, shortlist = state.templates, options.shortlist_for(state.templates)
        else:
            subjects = set(options.among) - set(options.exclude)
            streams = NamedSubjects(records_of(self._database, subjects, state.newest))
            size = shortlist = len(streams.records)
        # The paper's values are no rates, so its eyes cannot be combined.
        eyes = (0,) * len(strips) if options.oracle else group_eyes(strips)
        threshold = options.threshold_for(size * len(templates))
        oracle = partial(
            self._compute.judge, Trial(templates, eyes, state.newest, threshold, options)
        )
        pace = Pace(hopeful=chance_score(0.2 / max(size, 1)))
        with closing(streams):
            found = search(streams, oracle, shortlist, options.all, streams.measured, pace)
        ranked = sorted(found.matches, key=lambda m: (-options.merit(m.score), m.subject))
        return replace(found, matches=tuple(ranked))

    def _audit(self, request: Request[Any], subjects: list[str]) -> None:
        """No answer leaves without its audit entry."""
        with self._database.noting() as connection:
            audit.record(connection, request, subjects)

    def _status(self) -> Status:
        state = current_state(self._database)
        return Status(
            state.subjects,
            state.templates,
            state.measures.names,
            state.measures.model.noise,
            self._compute.shards.count,
            state.format,
            state.newest,
            self._compute.describe(state),
        )
