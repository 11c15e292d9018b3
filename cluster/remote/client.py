"""A client of a running cluster: requests go onto the queue, and answers come back in Redis."""

import time
from typing import Any, cast

from cluster.remote import messages
from cluster.remote.connection import as_cluster_errors, connect
from cluster.requests import Answer, Request
from workers.errors import ClusterError

#: How long an accepted request waits for a scheduler to come back, in seconds.
PATIENCE = 30


class QueueClient:
    def __init__(self, url: str) -> None:
        self._redis = connect(url)
        with as_cluster_errors():
            if not self._is_served():
                raise ClusterError("no cluster is reading this queue; `irisgrid serve` starts one")

    def run(self, request: Request[Answer]) -> Answer:
        entry = {"id": request.id, "message": messages.encode_request(request)}
        with as_cluster_errors():
            self._redis.xadd(messages.REQUESTS, cast(Any, entry))
            served = time.monotonic()
            while not (reply := self._redis.blpop([messages.answer_key(request.id)], timeout=1)):
                if self._is_served():
                    served = time.monotonic()
                elif time.monotonic() - served > PATIENCE:
                    raise ClusterError("the cluster has stopped; the request waits in its queue")
        return messages.decode_answer(request, cast(bytes, reply[1]))

    def close(self) -> None:
        self._redis.close()

    def _is_served(self) -> bool:
        channel = messages.presence_channel(self._redis.get(messages.GALLERY))
        return bool(self._redis.pubsub_numsub(channel)[0][1])
