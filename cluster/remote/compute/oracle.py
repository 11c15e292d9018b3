"""The oracle as Ray tasks, whose verdicts come back through Redis."""

import uuid
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, InvalidStateError, wait
from contextlib import ExitStack, suppress
from typing import Any

import ray

from cluster.control import Control
from cluster.judge import Criteria
from cluster.remote.compute.actors import OracleCall, Route, oracle_task
from cluster.remote.compute.batching import Batcher
from cluster.remote.compute.placement import Placement, as_failure_of
from cluster.remote.queue import messages
from cluster.remote.queue.connection import connect, subscribed
from cluster.remote.queue.messages import Verdict
from scheduler.results import Match
from workers.errors import ClusterError

#: A task does about this many upright comparisons, which take a twentieth of a second. Between
#: tasks, a search can be stopped, and other callers get their turn.
TASK_COST = 768
#: A task is sent again after this many seconds, and this many more for each comparison. The first
#: may still answer.
DEADLINE, PER_COMPARISON = 8.0, 0.005
ATTEMPTS = 8
#: How long a finished task's verdicts may take to come through Redis, in seconds.
TRANSIT = 1.0


class RayOracle:
    def __init__(self, location: str, redis_url: str, where: Placement) -> None:
        self._route = Route(location, redis_url, f"irisgrid:verdicts:{uuid.uuid4().hex}")
        self._task: Any = ray.remote(**where.of_tasks())(oracle_task)
        self._arrivals: dict[str, Future[list[Verdict]]] = {}
        self._batcher = Batcher(self._send, lambda call: _cost(call) / TASK_COST, 1)
        #: A place is a task under way.
        self.pool = self._batcher.pool
        self._open = ExitStack()
        self._open.enter_context(subscribed(connect(redis_url), self._route.channel, self._arrive))

    def judge(
        self, criteria: Criteria, records: Sequence[int], control: Control
    ) -> Mapping[int, Match]:
        size = max(1, TASK_COST // criteria.cost_of(1))
        calls = [(criteria, records[at : at + size]) for at in range(0, len(records), size)]
        matches: dict[int, Match] = {}
        for verdict in control.results([self._batcher.submit(control.caller, c) for c in calls]):
            if isinstance(verdict, bytes):
                raise messages.decode_error(verdict)
            matches.update(verdict)
        return matches

    def close(self) -> None:
        self.pool.close()
        self._open.close()

    def _send(self, calls: list[OracleCall]) -> list[Verdict]:
        ticket = uuid.uuid4().hex
        arrival = self._arrivals[ticket] = Future()
        deadline = DEADLINE + PER_COMPARISON * sum(map(_cost, calls))
        try:
            for _ in range(ATTEMPTS):
                task = self._task.remote(self._route, ticket, calls).future()
                wait([arrival, task], deadline, FIRST_COMPLETED)
                if task.done():
                    with as_failure_of("an oracle task"):
                        task.result()
                with suppress(TimeoutError):
                    return arrival.result(TRANSIT)
            raise ClusterError("no oracle task answered in time")
        finally:
            del self._arrivals[ticket]

    def _arrive(self, message: bytes) -> None:
        ticket, verdicts = messages.decode_verdicts(message)
        with suppress(KeyError, InvalidStateError):
            self._arrivals[ticket].set_result(verdicts)


def _cost(call: OracleCall) -> int:
    criteria, records = call
    return criteria.cost_of(len(records))
