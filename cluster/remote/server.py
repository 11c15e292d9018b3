"""One scheduler with its Ray and Redis: what `irisgrid serve` runs."""

import logging
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import redis

from cluster.addresses import POSTGRES_SCHEMES
from cluster.engine import Engine
from cluster.remote.compute.embedded import check_address, running_ray
from cluster.remote.metrics import Metrics
from cluster.remote.queue import entries, roster
from cluster.remote.queue.connection import as_cluster_errors, connect
from cluster.remote.queue.consumer import Consumer
from cluster.remote.queue.embedded import running_redis, state_directory
from cluster.requests import Describe, Identify, Status
from cluster.store.database import Database
from cluster.store.reads import current_state
from scheduler.options import DEFAULT_QUEUE_LIMIT
from workers.cores import map_in_order
from workers.extraction import analyse
from workers.synthetic import Capture, render_eye

log = logging.getLogger("irisgrid")


@dataclass(frozen=True)
class Server:
    url: str
    #: Where this machine keeps what belongs to the gallery but not in the store.
    directory: Path
    database: Database
    metrics: Metrics
    #: The status without waiting in the queue.
    status: Callable[[], Status]
    #: Whether every shard has loaded and reports.
    loaded: Callable[[], bool]
    _threads: list[Future[None]]

    def wait(self) -> None:
        """Block until the scheduler fails, and raise its error."""
        for thread in wait(self._threads, return_when=FIRST_COMPLETED).done:
            thread.result()


@contextmanager
def serving(
    location: str | Path,
    shards: int | None = None,
    ray_address: str | None = None,
    redis_url: str | None = None,
    queue_limit: int = DEFAULT_QUEUE_LIMIT,
) -> Iterator[Server]:
    """Serve a gallery. On the way out, finish the requests under way and stop what was started."""
    check_address(ray_address)
    name, metrics = uuid.uuid4().hex, Metrics()
    with as_cluster_errors(), ExitStack() as stack:
        database = stack.enter_context(closing(Database(location, create=True)))
        epoch, location = current_state(database).epoch, database.location
        remote = location.startswith(POSTGRES_SCHEMES)
        directory = state_directory(epoch) if remote else Path(location)
        url = redis_url or stack.enter_context(running_redis(directory))
        client = stack.enter_context(connect(url))
        entries.claim(client, epoch, queue_limit)
        if shards is not None:
            roster.want_shards(client, shards)
        stack.enter_context(running_ray(ray_address))
        from cluster.remote.compute.ray_compute import RayCompute

        compute = RayCompute(location, epoch, url, name)
        engine = stack.enter_context(closing(Engine(database, compute)))

        def tend() -> None:
            """Redis may have come back empty. No one else would start an embedded one again."""
            try:
                if not client.exists(entries.GALLERY):
                    entries.claim(client, epoch, queue_limit)
                compute.tend()
                roster.tidy(client)
            except redis.RedisError as error:
                if not redis_url and isinstance(error, redis.ConnectionError):
                    raise
                log.warning("cannot reach Redis", extra={"reason": str(error)})

        tending = stack.enter_context(_running(lambda stop: _repeat(tend, stop)))
        _warm_up(engine, compute.cores)
        while not (compute.loaded or wait([tending], 0.05).done):
            pass
        consuming = stack.enter_context(_running(Consumer(client, name, engine, metrics).run))
        log.info("serving", extra={"scheduler": name, "shards": compute.shards.count})
        yield Server(
            url,
            directory,
            database,
            metrics,
            lambda: engine.run(Describe()),
            lambda: compute.loaded,
            [tending, consuming],
        )


@contextmanager
def _running(work: Callable[[threading.Event], None]) -> Iterator[Future[None]]:
    """Run on a thread. On the way out, set its event and wait for it."""
    stop = threading.Event()
    with ThreadPoolExecutor(1) as thread:
        try:
            yield thread.submit(work, stop)
        finally:
            stop.set()


def _repeat(step: Callable[[], None], stop: threading.Event) -> None:
    step()
    while not stop.wait(1):
        step()


def _warm_up(engine: Engine, cores: int) -> None:
    """Search for a synthetic eye, so that "ready" means shards loaded and workers started."""
    request = Identify((analyse(render_eye(0, Capture())).template,))
    list(map_in_order(engine.search, [request] * min(cores, 32), min(cores, 32)))
