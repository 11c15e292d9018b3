"""Which node an oracle task is sent to, when Ray's own choice cannot be trusted."""

import random
from collections.abc import Mapping
from typing import TYPE_CHECKING

from cluster.shards.ranges.shard_map import Node

if TYPE_CHECKING:
    from cluster.remote.compute.hosts import RemoteHost


def safe_node(hosts: Mapping[Node, "RemoteHost"], retrying: bool) -> Node | None:
    """Ray goes on using a lost node for some seconds, so after any sign of one, we choose.

    A node that has just joined is avoided too, as its workers take seconds to start.
    """
    quick = [node for node, host in hosts.items() if not (host.slow or host.lacks_key)]
    ready = [node for node in quick if not hosts[node].new] or quick
    if retrying:
        # The node that lost the last attempt may not count as slow yet, but it has been silent.
        return max(ready, key=lambda node: hosts[node].last_heard, default=None)
    return random.choice(ready) if 0 < len(quick) < len(hosts) else None
