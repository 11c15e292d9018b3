"""One scheduler with its Ray and Redis: what `irisgrid serve` runs."""

import logging
import os
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import redis

from cluster.addresses import POSTGRES_SCHEMES
from cluster.control import RequestControl
from cluster.defaults import DEFAULT_COST_LIMIT, DEFAULT_QUEUE_LIMIT
from cluster.engine import Engine
from cluster.private import state_directory
from cluster.remote.compute.embedded import check_address, running_ray
from cluster.remote.metrics import Metrics
from cluster.remote.queue import claiming, roster
from cluster.remote.queue.connection import as_cluster_errors, connect
from cluster.remote.queue.consumer import Consumer
from cluster.remote.queue.embedded import running_redis
from cluster.remote.queue.lanes import Lanes
from cluster.remote.queue.scrubbing import Scrubber
from cluster.search.plan import identify
from cluster.search.resources import Resources
from cluster.store import Store
from cluster.store.cipher import KEY_FILE
from scheduler.options import SearchOptions
from workers.cores import map_in_order
from workers.errors import GalleryError
from workers.oracles.second_look import second_look
from workers.synthetic import Capture, render_eye
from workers.template.extraction import analyse

log = logging.getLogger("irisgrid")


@dataclass(frozen=True)
class Server:
    url: str
    #: Where this machine keeps what belongs to the gallery but not in the store.
    directory: Path
    #: It answers without waiting in the queue.
    engine: Engine
    metrics: Metrics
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
    copies: int | None = None,
    ray_address: str | None = None,
    node_ip: str | None = None,
    redis_url: str | None = None,
    queue_limit: int = DEFAULT_QUEUE_LIMIT,
    cost_limit: int = DEFAULT_COST_LIMIT,
) -> Iterator[Server]:
    """Serve a gallery. On the way out, finish the requests under way and stop what was started."""
    check_address(ray_address)
    if key_file := os.environ.get(KEY_FILE):
        # Ray's workers run in another directory.
        os.environ[KEY_FILE] = str(Path(key_file).absolute())
    name, metrics = uuid.uuid4().hex, Metrics()
    with as_cluster_errors(), ExitStack() as stack:
        store = stack.enter_context(closing(Store(location, create=True)))
        # Ray's workers are killed with the gallery open. Whoever closes it last removes its log.
        stack.callback(store.purge)
        epoch, location = store.state().epoch, store.location
        remote = location.startswith(POSTGRES_SCHEMES)
        directory = state_directory(epoch) if remote else Path(location)
        url = redis_url or stack.enter_context(running_redis(directory))
        client = stack.enter_context(connect(url))

        def claim() -> None:
            claiming.claim(client, epoch, queue_limit, not redis_url, store.state().wrapped_key)

        claim()
        if shards is not None:
            roster.want_shards(client, shards)
        if copies is not None:
            roster.want_copies(client, copies)
        stack.enter_context(running_ray(ray_address, node_ip))
        from cluster.remote.compute.ray_compute import RayCompute

        compute = RayCompute(location, epoch, url, name, store.cipher)
        engine = stack.enter_context(closing(Engine(Resources(store, compute, cost_limit))))
        engine.heed_ledger()

        def look_after_cluster() -> None:
            """Redis may have come back empty. No one else would start an embedded one again."""
            try:
                if not client.exists(claiming.GALLERY):
                    with suppress(GalleryError):
                        claim()
                compute.look_after()
                roster.tidy(client)
            except redis.RedisError as error:
                if not redis_url and isinstance(error, redis.ConnectionError):
                    raise
                log.warning("cannot reach Redis", extra={"reason": str(error)})

        looking = _repeated(look_after_cluster, lambda: 1 if compute.loaded else 0.1)
        threads = [stack.enter_context(_running(looking))]
        _warm_up(engine, compute.cores)
        while not (compute.loaded or wait(threads, 0.05).done):
            pass
        for work in (
            _repeated(_eraser(engine, client)),
            Consumer(Lanes(client, store.cipher), name, engine, metrics).run,
        ):
            threads.append(stack.enter_context(_running(work)))
        log.info("serving", extra={"scheduler": name, "shards": compute.shard_count})
        yield Server(url, directory, engine, metrics, lambda: compute.loaded, threads)


def _eraser(engine: Engine, client: redis.Redis) -> Callable[[], None]:
    """A step that clears the traces of erased irises, whichever process erased them."""
    store, scrubber, seen = engine.store, Scrubber(client), -1

    def step() -> None:
        nonlocal seen
        with suppress(GalleryError, redis.RedisError):
            if (state := store.state()).last_erasure != seen:
                # A change of key counts as an erasure, of the old one.
                claiming.publish_key(client, state.wrapped_key)
                engine.heed_ledger()
                seen = state.last_erasure
                scrubber.erased()
                store.purge()
        with suppress(redis.RedisError):
            scrubber.tick()

    return step


@contextmanager
def _running(work: Callable[[threading.Event], None]) -> Iterator[Future[None]]:
    """Run on a thread. On the way out, set its event and wait for it."""
    stop = threading.Event()
    with ThreadPoolExecutor(1) as thread:
        try:
            yield thread.submit(work, stop)
        finally:
            stop.set()


def _repeated(
    step: Callable[[], None], pause: Callable[[], float] = lambda: 1
) -> Callable[[threading.Event], None]:
    def repeat(stop: threading.Event) -> None:
        step()
        while not stop.wait(pause()):
            step()

    return repeat


def _warm_up(engine: Engine, cores: int) -> None:
    """Search for a synthetic eye, so that "ready" means shards loaded and workers started."""
    probe, at_once = [analyse(render_eye(0, Capture()))[0].template], min(cores, 32)

    def search(_: int) -> None:
        identify(engine.resources, probe, {}, SearchOptions(), RequestControl())

    list(map_in_order(search, range(at_once), at_once))
    # Few pairs need this, and it takes seconds to compile on a new machine.
    second_look(probe[0].strip, probe[0].strip, 0)
