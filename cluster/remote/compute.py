"""Shards as Ray actors, and the oracle as Ray tasks whose verdicts come back through Redis."""

import uuid
from collections import deque
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import ray
from ray.exceptions import RayError

from cluster.judge import Trial
from cluster.remote import messages
from cluster.remote.actors import OracleCall, Route, ShardActor, oracle_task
from cluster.remote.batching import Batcher
from cluster.remote.connection import connect
from cluster.shard import KEPT_STREAMS, PageRequest
from scheduler.protocols import Page
from scheduler.results import Match
from workers.errors import ClusterError

#: Seconds to wait for a shard's pages, and for each of ATTEMPTS oracle tasks.
SHARD_DEADLINE, ORACLE_DEADLINE = 300, 60
ATTEMPTS = 3
LARGEST_BATCH = 16

# Actors reserve no CPU, or there could be none left for the tasks.
_ShardActor: Any = ray.remote(num_cpus=0, max_restarts=-1, max_task_retries=ATTEMPTS)(ShardActor)
_oracle_task: Any = ray.remote(num_cpus=1, max_retries=ATTEMPTS)(oracle_task)

Verdict = list[tuple[int, Match]] | str


class RayCompute:
    def __init__(self, directory: Path, redis_url: str, shards: int) -> None:
        self.shards = shards
        self._actors = [_ShardActor.remote(directory, index, shards) for index in range(shards)]
        self._ended: list[deque[str]] = [deque(maxlen=KEPT_STREAMS) for _ in range(shards)]
        self._pagers = [
            Batcher(partial(self._send_pages, shard), 1, LARGEST_BATCH) for shard in range(shards)
        ]
        self._route = Route(directory, redis_url, f"irisgrid:verdicts:{uuid.uuid4().hex}")
        self._arrivals: dict[str, Future[list[Verdict]]] = {}
        subscription: Any = connect(redis_url).pubsub(ignore_subscribe_messages=True)
        subscription.subscribe(**{self._route.channel: self._arrive})
        self._listener = subscription.run_in_thread(sleep_time=0.2, daemon=True)
        self.cores = max(1, int(ray.cluster_resources().get("CPU", 1)))
        self._judges = Batcher(self._send_oracle_calls, self.cores, LARGEST_BATCH)

    def pages(self, requests: Mapping[int, PageRequest]) -> list[Page]:
        futures = [self._pagers[shard].submit(request) for shard, request in requests.items()]
        return [future.result() for future in futures]

    def forget(self, query: str) -> None:
        """The news goes with each shard's next call."""
        for ended in self._ended:
            ended.append(query)

    def judge(self, trial: Trial, records: Sequence[int]) -> Mapping[int, Match]:
        verdict = self._judges.submit((trial, records)).result()
        if isinstance(verdict, str):
            raise ClusterError(f"the oracle failed: {verdict}")
        return dict(verdict)

    def close(self) -> None:
        for pager in self._pagers:
            pager.close()
        self._judges.close()
        self._listener.stop()
        self._listener.join()

    def _send_pages(self, shard: int, requests: list[PageRequest]) -> list[Page]:
        ended = [self._ended[shard].popleft() for _ in range(len(self._ended[shard]))]
        try:
            call = self._actors[shard].pages.remote(requests, ended)
            return list(ray.get(call, timeout=SHARD_DEADLINE))
        except RayError as error:
            raise ClusterError(f"shard {shard} did not answer: {_cause(error)}") from None

    def _send_oracle_calls(self, calls: list[OracleCall]) -> list[Verdict]:
        ticket = uuid.uuid4().hex
        arrival = self._arrivals[ticket] = Future()
        try:
            for _ in range(ATTEMPTS):
                task = _oracle_task.remote(self._route, ticket, calls)
                task.future().add_done_callback(partial(_pass_on_failure, arrival))
                with suppress(TimeoutError):
                    return arrival.result(ORACLE_DEADLINE)
            raise ClusterError("no oracle task answered in time")
        finally:
            del self._arrivals[ticket]

    def _arrive(self, message: dict[str, Any]) -> None:
        ticket, verdicts = messages.decode_verdicts(message["data"])
        with suppress(KeyError, InvalidStateError):
            self._arrivals[ticket].set_result(verdicts)


def _pass_on_failure(arrival: Future[list[Verdict]], task: Future[None]) -> None:
    if error := task.exception():
        with suppress(InvalidStateError):
            arrival.set_exception(ClusterError(f"an oracle task failed: {_cause(error)}"))


def _cause(error: BaseException) -> str:
    """The last line of Ray's report, which ends in the worker's own error."""
    return (str(error).strip() or type(error).__name__).splitlines()[-1]
