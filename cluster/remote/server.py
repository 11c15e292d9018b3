"""One scheduler with its Ray and Redis: what `irisgrid serve` runs."""

import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cluster.engine import Engine
from cluster.remote import messages
from cluster.remote.connection import as_cluster_errors, connect
from cluster.remote.consumer import Consumer, claim_queue
from cluster.remote.embedded_ray import running_ray
from cluster.remote.embedded_redis import running_redis
from cluster.requests import Identify
from cluster.store.database import Database
from cluster.store.reads import current_state
from cluster.store.schema import BUCKETS
from workers.cores import core_count, map_in_order
from workers.errors import InvalidRequest
from workers.extraction import analyse
from workers.synthetic import Capture, render_eye


@dataclass(frozen=True)
class Server:
    url: str
    #: Done once the scheduler has stopped reading the queue, which before the end means a fault.
    consuming: Future[None]


@contextmanager
def serving(
    directory: Path,
    shards: int | None = None,
    ray_address: str | None = None,
    redis_url: str | None = None,
) -> Iterator[Server]:
    """Serve a gallery. On the way out, finish the requests under way and stop what was started."""
    shards = max(2, core_count()) if shards is None else shards
    if not 0 < shards <= BUCKETS:
        raise InvalidRequest(f"the number of shards must be from 1 to {BUCKETS}")
    with as_cluster_errors(), ExitStack() as stack:
        database = stack.enter_context(closing(Database(directory, create=True)))
        epoch = current_state(database).epoch
        url = redis_url or stack.enter_context(running_redis(database.directory))
        client = stack.enter_context(connect(url))
        claim_queue(client, epoch)
        stack.enter_context(running_ray(ray_address))
        from cluster.remote.compute import RayCompute

        compute = RayCompute(database.directory, url, shards)
        engine = stack.enter_context(closing(Engine(database, compute)))
        _warm_up(engine, compute.cores)
        presence: Any = stack.enter_context(client.pubsub())
        presence.subscribe(messages.presence_channel(epoch))
        presence.get_message(timeout=5)
        stop = threading.Event()
        thread = stack.enter_context(ThreadPoolExecutor(1, "queue"))
        stack.callback(stop.set)
        yield Server(url, thread.submit(Consumer(client, engine).run, stop))


def _warm_up(engine: Engine, cores: int) -> None:
    """Search for a synthetic eye, so that "ready" means shards loaded and workers started."""
    request = Identify((analyse(render_eye(0, Capture())).template,))
    list(map_in_order(engine.run, [request] * cores, cores))
