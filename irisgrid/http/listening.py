"""Running the application beside a scheduler."""

import logging
import socket
import ssl
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from typing import Any

import anyio
import uvicorn

from cluster.addresses import is_loopback
from cluster.private import private
from cluster.registry.administering import ListTokens
from cluster.remote.queue.consumer import GRACE
from cluster.remote.server import Server
from cluster.store import RIGHTS
from irisgrid.gallery.gallery import Gallery
from irisgrid.gallery.tokens import issue_token
from irisgrid.http import connections
from irisgrid.http.admission import MAX_REQUESTS
from irisgrid.http.app import make_app
from workers.errors import InvalidRequest

TOKEN_FILE = "admin.token"

log = logging.getLogger("irisgrid")


def bind(address: str) -> socket.socket:
    """Done first, so that a port in use is reported before anything starts."""
    host, _, port = address.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise InvalidRequest("--http takes HOST:PORT, such as 127.0.0.1:8080")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    bound = socket.create_server((host.strip("[]") or "127.0.0.1", int(port)), family=family)
    # Connections inherit this. Without it, a response's body waits 40 ms behind its headers.
    bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return bound


@contextmanager
def listening(
    server: Server, bound: socket.socket, certificate: str | None, key: str | None
) -> Iterator[None]:
    """On the way out, the requests under way get some time to finish, and then an error."""
    _first_token(server)
    host, port = bound.getsockname()[:2]
    if not certificate and not is_loopback(host):
        log.warning("tokens and irises travel unencrypted: give --tls-cert, or use a TLS proxy")
    protocol: Any = partial(connections.Connection, {})
    stopping = threading.Event()
    with Gallery(server.url) as gallery, ThreadPoolExecutor(1, "http") as thread:
        config = uvicorn.Config(
            make_app(server, gallery, stopping),
            http=protocol,
            ws="none",
            backlog=connections.ACCEPTED_AT_ONCE,
            h11_max_incomplete_event_size=connections.MAX_HEADER_BYTES,
            log_config=None,
            access_log=False,
            ssl_certfile=certificate,
            ssl_keyfile=key,
            timeout_graceful_shutdown=GRACE + 5,
        )
        try:
            config.load()
        except ssl.SSLError as error:
            raise InvalidRequest(f"cannot use the TLS certificate and key: {error}") from None
        http = uvicorn.Server(config)
        running = thread.submit(anyio.run, _serve, http, bound)
        try:
            while not http.started:
                for ended in wait([running], 0.02).done:
                    ended.result()
            # asyncio has taken its one number for the length of the kernel's queue as well.
            bound.listen(connections.BACKLOG)
            scheme, host = "https" if certificate else "http", f"[{host}]" if ":" in host else host
            log.info("listening", extra={"url": f"{scheme}://{host}:{port}"})
            yield
        finally:
            http.should_exit = True
            stopping.set()
            wait([running], GRACE)
            gallery.close()


async def _serve(http: uvicorn.Server, bound: socket.socket) -> None:
    # Threads must be left to check tokens, and say "busy", when every place is taken.
    anyio.to_thread.current_default_thread_limiter().total_tokens = 4 * MAX_REQUESTS
    await http.serve([bound])


def _first_token(server: Server) -> None:
    server.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    if server.engine.run(ListTokens()):
        return
    if token := issue_token(server.engine.run, "admin", RIGHTS, is_first=True):
        with open(server.directory / TOKEN_FILE, "w", opener=private) as file:
            print(token, file=file)
        log.info("made the first token", extra={"file": file.name})
