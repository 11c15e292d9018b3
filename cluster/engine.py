"""What requests are carried out on: a store, and shards and an oracle here or in a cluster."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from cluster.control import RequestControl
from cluster.fairness import FairPool
from cluster.model.answers import ClusterStatus
from cluster.search.candidates import Shards
from cluster.search.confirm import OracleQuestion
from cluster.store import GalleryState, Store
from scheduler.protocols import Verdicts
from workers.cores import core_count
from workers.errors import Cancelled

if TYPE_CHECKING:
    from cluster.requests import Answer, Request


class Compute(Protocol):
    """Where the shards and the oracle run."""

    @property
    def shards(self) -> Shards:
        """For one search."""

    @property
    def shard_count(self) -> int: ...

    def judge(
        self, questions: Sequence[OracleQuestion], control: RequestControl
    ) -> list[Verdicts]: ...

    def describe(self, state: GalleryState) -> ClusterStatus | None: ...

    def close(self) -> None: ...


class Engine:
    """`cost_limit` is the most upright comparisons that a search may ask for."""

    def __init__(self, store: Store, compute: Compute, cost_limit: float = math.inf) -> None:
        self.store, self.compute, self.cost_limit = store, compute, cost_limit
        #: For a request's heavier work in this process.
        self.cores = FairPool(core_count())

    def run(self, request: "Request[Answer]", control: RequestControl | None = None) -> "Answer":
        control = control or RequestControl()
        control.caller = request.caller
        if token := request.token:
            control.depend_on(lambda: self._require_token(token))
        return request.carry_out(self, control)

    def close(self) -> None:
        self.cores.close()
        self.compute.close()
        self.store.close()

    def _require_token(self, digest: bytes) -> None:
        if not self.store.tokens.holder_of(digest):
            raise Cancelled("the token that asked for this has been revoked")
