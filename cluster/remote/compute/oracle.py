"""The oracle as Ray tasks, whose verdicts come back through Redis."""

import logging
import uuid
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, InvalidStateError, wait
from contextlib import ExitStack, suppress
from typing import Any

import ray

from cluster.control import RequestControl
from cluster.remote.compute.actors import OracleAddresses, OracleCall, oracle_task
from cluster.remote.compute.batching import Batcher
from cluster.remote.compute.placement import Placement, as_failure_of
from cluster.remote.compute.routing import ShardDirectory
from cluster.remote.compute.safe_node import safe_node
from cluster.remote.queue import messages
from cluster.remote.queue.connection import connect, subscribed
from cluster.remote.queue.messages import CallReply
from cluster.search.confirm import OracleQuestion, in_parcels, join_verdicts
from cluster.store.cipher import Cipher
from scheduler.protocols import Confirmed
from workers.errors import ClusterError, WrongKey

#: A task does about this many upright comparisons, which take a twentieth of a second. Between
#: tasks, a search can be stopped, and other callers get their turn.
TASK_COST = 768
#: Reading a strip from the disk takes as long as this many comparisons.
FETCH_COST = 4
#: A task is sent again after this many seconds, and this many more for each comparison. The first
#: may still answer. Each later one is given twice as long.
DEADLINE, PER_COMPARISON = 1.0, 0.001
ATTEMPTS = 8
#: How long a finished task's verdicts may take to come through Redis, in seconds.
TRANSIT = 1.0

log = logging.getLogger("irisgrid")


class RayOracle:
    def __init__(
        self,
        location: str,
        redis_url: str,
        where: Placement,
        shards: ShardDirectory,
        cipher: Cipher,
    ) -> None:
        self._route = OracleAddresses(location, redis_url, f"irisgrid:verdicts:{uuid.uuid4().hex}")
        self._where, self._shards, self._cipher = where, shards, cipher
        self._task: Any = ray.remote(num_cpus=1)(oracle_task)
        self._arrivals: dict[str, Future[list[CallReply]]] = {}
        self._batcher = Batcher(self._send, lambda call: _cost(call) / TASK_COST, 1)
        #: A place is a task under way.
        self.pool = self._batcher.pool
        self._open = ExitStack()
        self._open.enter_context(subscribed(connect(redis_url), self._route.channel, self._arrive))

    def confirm(
        self, questions: Sequence[OracleQuestion], control: RequestControl
    ) -> list[Confirmed]:
        dearest = max(question.criteria.cost_of(1) for question in questions)
        parcels = list(in_parcels(questions, max(1, TASK_COST // (dearest + FETCH_COST))))
        calls = [self._batcher.submit(control.caller, [*parcel.values()]) for parcel in parcels]
        answers = []
        for verdict in control.results(calls):
            if isinstance(verdict, bytes):
                raise messages.decode_error(verdict)
            answers.append(list(map(dict, verdict)))
        return join_verdicts(len(questions), parcels, answers)

    def close(self) -> None:
        self.pool.close()
        self._open.close()

    def _send(self, calls: list[OracleCall]) -> list[CallReply]:
        ticket = uuid.uuid4().hex
        arrival = self._arrivals[ticket] = Future()
        deadline = DEADLINE + PER_COMPARISON * sum(map(_cost, calls))
        try:
            for attempt in range(ATTEMPTS):
                strategy = self._where.of_task(safe_node(self._shards.hosts, retrying=attempt > 0))
                sender = self._task.options(scheduling_strategy=strategy)
                task = sender.remote(self._route, ticket, calls).future()
                wait([arrival, task], deadline * 2**attempt, FIRST_COMPLETED)
                try:
                    with as_failure_of("an oracle task"):
                        if task.done():
                            task.result()
                except WrongKey as error:
                    if attempt:
                        raise
                    # The next attempt goes to a node that is known to have the key.
                    log.error("a node cannot read the gallery", extra={"reason": str(error)})
                    continue
                with suppress(TimeoutError):
                    return arrival.result(TRANSIT if task.done() else 0)
            raise ClusterError("no oracle task answered in time")
        finally:
            del self._arrivals[ticket]

    def _arrive(self, message: bytes) -> None:
        plain = self._cipher.decrypt_message(message, self._route.channel.encode())
        ticket, verdicts = messages.decode_verdicts(plain)
        with suppress(KeyError, InvalidStateError):
            self._arrivals[ticket].set_result(verdicts)


def _cost(call: OracleCall) -> int:
    return sum(criteria.cost_of(len(some)) + FETCH_COST * len(some) for criteria, some in call)
