"""Redis's append-only file keeps every template sent to it, until the file is rewritten."""

import logging
import math
import time

import redis

from cluster.remote.queue.lanes import Lanes

#: The file is rewritten this many seconds after an erasure, by when uncollected pictures of the
#: erased irises have expired, and at most this many seconds after any other request.
AFTER_ERASURE, AFTER_REQUEST = 5, 60

log = logging.getLogger("irisgrid")


class Scrubber:
    def __init__(self, client: redis.Redis) -> None:
        self._lanes = Lanes(client)
        self._due, self._accepted, self._warned = 0.0, -1, False

    def erased(self) -> None:
        self._within(AFTER_ERASURE)

    def tick(self) -> None:
        """Call this about once a second."""
        accepted, waiting = self._lanes.ever_accepted(), self._lanes.depth()
        if time.monotonic() >= self._due and self._rewrite():
            self._due = math.inf
        # What is still in the queue goes into the new file too, which then needs rewriting again.
        if waiting or accepted != self._accepted:
            self._accepted = accepted
            self._within(AFTER_REQUEST)

    def _within(self, seconds: float) -> None:
        self._due = min(self._due, time.monotonic() + seconds)

    def _rewrite(self) -> bool:
        """False while an earlier rewrite is running, which may have begun too soon."""
        try:
            self._lanes.redis.bgrewriteaof()
        except redis.ResponseError as error:
            if "in progress" in str(error):
                return False
            if not self._warned:
                self._warned = True
                message = (
                    "Redis will not rewrite its file, so erased irises stay there until it does"
                )
                log.warning(message, extra={"reason": str(error)})
        return True
