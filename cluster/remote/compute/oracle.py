"""The oracle as Ray tasks, whose verdicts come back through Redis."""

import time
import uuid
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, InvalidStateError, wait
from contextlib import suppress
from typing import Any

import ray

from cluster.judge import Trial
from cluster.remote.compute.actors import OracleCall, Route, oracle_task
from cluster.remote.compute.batching import Batcher
from cluster.remote.compute.placement import Placement, blaming
from cluster.remote.queue import messages
from cluster.remote.queue.connection import connect
from scheduler.results import Match
from workers.errors import ClusterError

#: A task is sent again after this many seconds, and this many more for each comparison. The first
#: may still answer.
DEADLINE, PER_COMPARISON = 8.0, 0.005
ATTEMPTS = 8
#: How long a finished task's verdicts may take to come through Redis, in seconds.
TRANSIT = 1.0

Verdict = list[tuple[int, Match]] | str


class RayOracle:
    def __init__(self, location: str, redis_url: str, where: Placement) -> None:
        self._route = Route(location, redis_url, f"irisgrid:verdicts:{uuid.uuid4().hex}")
        self._task: Any = ray.remote(**where.of_tasks())(oracle_task)
        self._arrivals: dict[str, Future[list[Verdict]]] = {}
        subscription: Any = connect(redis_url).pubsub(ignore_subscribe_messages=True)
        subscription.subscribe(**{self._route.channel: self._arrive})
        # After an error, the next read connects and subscribes again.
        self._listener = subscription.run_in_thread(
            sleep_time=0.2, daemon=True, exception_handler=lambda *_: time.sleep(0.2)
        )
        self._batcher = Batcher(self._send, 1)

    def fit(self, cores: int) -> None:
        """Keep a task under way for each core, and one waiting, which an autoscaler can see."""
        self._batcher.resize(cores + 1)

    def judge(self, trial: Trial, records: Sequence[int]) -> Mapping[int, Match]:
        verdict = self._batcher.submit((trial, records)).result()
        if isinstance(verdict, str):
            raise ClusterError(f"the oracle failed: {verdict}")
        return dict(verdict)

    def close(self) -> None:
        self._batcher.close()
        self._listener.stop()
        self._listener.join()

    def _send(self, calls: list[OracleCall]) -> list[Verdict]:
        ticket = uuid.uuid4().hex
        arrival = self._arrivals[ticket] = Future()
        comparisons = sum(len(trial.templates) * len(records) for trial, records in calls)
        try:
            for _ in range(ATTEMPTS):
                task = self._task.remote(self._route, ticket, calls).future()
                wait([arrival, task], DEADLINE + PER_COMPARISON * comparisons, FIRST_COMPLETED)
                if task.done():
                    with blaming("an oracle task"):
                        task.result()
                with suppress(TimeoutError):
                    return arrival.result(TRANSIT)
            raise ClusterError("no oracle task answered in time")
        finally:
            del self._arrivals[ticket]

    def _arrive(self, message: dict[str, Any]) -> None:
        ticket, verdicts = messages.decode_verdicts(message["data"])
        with suppress(KeyError, InvalidStateError):
            self._arrivals[ticket].set_result(verdicts)
