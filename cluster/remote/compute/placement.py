"""Which Ray nodes take shards and oracle tasks."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from workers.errors import ClusterError, GalleryError

#: A task leaves a sliver of its core for shards. With none, tasks would wait for ever.
TASK_CPU, SHARD_CPU = 0.99, 0.0001
#: If any node has this resource, only such nodes hold shards, and the others can come and go.
SHARD_RESOURCE = "shards"


@dataclass(frozen=True)
class Placement:
    #: A SQLite file and a Unix socket can be reached from this machine alone.
    here_only: bool

    def of_shards(self) -> dict[str, Any]:
        marked = SHARD_RESOURCE in ray.cluster_resources() and not self.here_only
        return {
            "num_cpus": SHARD_CPU,
            "resources": {SHARD_RESOURCE: SHARD_CPU} if marked else {},
            "scheduling_strategy": self._strategy("SPREAD"),
        }

    def of_tasks(self) -> dict[str, Any]:
        return {"num_cpus": TASK_CPU, "scheduling_strategy": self._strategy("DEFAULT")}

    def _strategy(self, otherwise: str) -> Any:
        here = ray.get_runtime_context().get_node_id()
        return NodeAffinitySchedulingStrategy(here, soft=False) if self.here_only else otherwise


@contextmanager
def as_failure_of(what: str) -> Iterator[None]:
    """A worker's trouble with the store is raised as it is. Ray's reports end in their cause."""
    try:
        yield
    except RayError as error:
        if isinstance(own := getattr(error, "cause", None), GalleryError):
            raise type(own)(str(own)) from None
        cause = (str(error).strip() or type(error).__name__).splitlines()[-1]
        raise ClusterError(f"{what} failed: {cause}") from None
