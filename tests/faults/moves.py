"""Watching the shard map while nodes come or go."""

import threading
import time
from collections import Counter

from cluster.remote.queue import roster
from tests.support import until


def settled(gallery):
    """Wait until no shard is on the move and all have been heard from, and return them."""

    def shards():
        time.sleep(0.3)
        listed = (status := gallery.status()).cluster.shards
        heard = all(shard.node and shard.lag < status.newest for shard in listed)
        return heard and {shard.state for shard in listed} == {"serving"} and listed

    return until(shards, 300)


class Moves:
    def __init__(self, gallery):
        self._gallery, self._redis = gallery, gallery.connection.location.queue().redis
        self._ended, self._thread = threading.Event(), threading.Thread(target=self._watch)
        self._before = self._placed()
        self._ever = set(self._before)
        self.always_served = True

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._ended.set()
        self._thread.join()
        held = Counter()
        for shard in settled(self._gallery):
            held[shard.node] += shard.templates
        self.nodes = len(held)
        self.unevenness = max(abs(count * len(held) / held.total() - 1) for count in held.values())
        #: Of all the buckets' copies, those that were given to another node.
        self.share = len(self._ever - self._before) / len(self._before)

    def __str__(self):
        return (
            f"To {self.nodes} nodes: {self.share:.0%} moved, within {self.unevenness:.0%} of even"
        )

    def _placed(self):
        shards = roster.read_map(self._redis).shards
        if not all(any(r.state != "loading" for r in shard.replicas) for shard in shards):
            self.always_served = False
        return {(b, node) for shard in shards for node, _ in shard.replicas for b in shard.buckets}

    def _watch(self):
        while not self._ended.wait(0.1):
            self._ever |= self._placed()
