"""Which Ray nodes take shards and oracle tasks."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from cluster.shards.ranges.shard_map import Node
from workers.errors import ClusterError, GalleryError

#: If any node has this resource, only such nodes hold shards, and the others can come and go.
SHARD_RESOURCE = "shards"
#: A node of irisgrid's own has this one in its place if it is to hold none.
ORACLE_ONLY = "oracle_only"


@dataclass(frozen=True)
class Placement:
    #: A SQLite file and a Unix socket can be reached from this machine alone.
    here_only: bool

    def living_nodes(self) -> dict[Node, dict[str, float]]:
        """With their resources."""
        listed = ray.nodes()  # type: ignore[no-untyped-call]
        return {
            Node(n["NodeManagerAddress"], n["NodeID"]): n["Resources"] for n in listed if n["Alive"]
        }

    def stopping_among(self, nodes: Iterable[Node]) -> list[Node]:
        """Those that have had SIGTERM. None of Ray's public calls tells."""
        draining = ray._private.state.state.get_draining_nodes()
        return [node for node in nodes if node.id in draining]

    def holders_among(self, nodes: Mapping[Node, Mapping[str, float]]) -> list[Node]:
        if self.here_only:
            return [node for node in nodes if node.id == _this_node()]
        marked = [node for node, resources in nodes.items() if SHARD_RESOURCE in resources]
        return marked or [n for n, has in nodes.items() if "CPU" in has and ORACLE_ONLY not in has]

    def of_task(self, preferred: Node | None) -> Any:
        if self.here_only:
            return NodeAffinitySchedulingStrategy(_this_node(), soft=False)
        return NodeAffinitySchedulingStrategy(preferred.id, soft=True) if preferred else "DEFAULT"


def on_node(node: Node) -> Any:
    return NodeAffinitySchedulingStrategy(node.id, soft=False)


def _this_node() -> str:
    return str(ray.get_runtime_context().get_node_id())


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
