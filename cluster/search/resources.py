"""What a request works with: a store, and shards and an oracle here or in a cluster."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from cluster.control import RequestControl
from cluster.fairness import FairPool
from cluster.model.status import ClusterStatus
from cluster.search.candidates import Shards
from cluster.search.confirm import OracleQuestion
from cluster.store import GalleryState, Store
from scheduler.protocols import Confirmed
from workers.cores import core_count


class Compute(Protocol):
    """Where the shards and the oracle run."""

    @property
    def shards(self) -> Shards:
        """For one search."""

    @property
    def shard_count(self) -> int: ...

    def confirm(
        self, questions: Sequence[OracleQuestion], control: RequestControl
    ) -> list[Confirmed]: ...

    def describe(self, state: GalleryState) -> ClusterStatus | None: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class Resources:
    store: Store
    compute: Compute
    #: The most upright comparisons that a search may ask for.
    cost_limit: float = math.inf
    #: For a request's heavier work in this process.
    cores: FairPool = field(default_factory=lambda: FairPool(core_count()))
