"""Connections without a token cannot take the service from callers who have one."""

import select
import socket
import ssl
import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

import pytest
import uvicorn

from irisgrid.http import connections
from tests.support import need, until

UNFINISHED = b"GET /healthz HTTP/1.1\r\nHost: x\r\nX-Slow: "


def connect(port):
    return socket.create_connection(("127.0.0.1", port), 30)


def is_closed(connection):
    (readable := select.poll()).register(connection, select.POLLIN)
    with suppress(ConnectionError):
        return bool(readable.poll(0)) and not connection.recv(4096)
    return True


def test_idle_connections_give_way_and_a_request_with_a_token_does_not(service):
    port, body = service.admin.base_url.port, b"subject=p0&measurements=%7B%7D"
    with ExitStack() as stack:
        caller = stack.enter_context(connect(port))
        caller.sendall(
            f"POST /v1/measurements HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\n"
            f"Authorization: Bearer {service.token}\r\nContent-Length: {len(body)}\r\n"
            "Content-Type: application/x-www-form-urlencoded\r\n\r\n".encode()
        )
        assert caller.recv(4096).startswith(b"HTTP/1.1 100")
        idle = [stack.enter_context(connect(port)) for _ in range(connections.MAX_ANONYMOUS + 50)]
        assert service.client(service.token).get("/v1/token").status_code == 200
        until(lambda: all(map(is_closed, idle[:50])), 5)
        assert not any(map(is_closed, idle[60:]))
        caller.sendall(body)
        assert caller.recv(4096).startswith(b"HTTP/1.1 200")


async def answer_at_once(scope, receive, send):
    await send({"type": "http.response.start", "status": 204})
    await send({"type": "http.response.body"})


@contextmanager
def bare_server(**options):
    """Our connections under an application that does nothing. Yield its port."""
    protocol = partial(connections.Connection, {})
    config = uvicorn.Config(
        answer_at_once, http=protocol, lifespan="off", log_config=None, **options
    )
    server, bound = uvicorn.Server(config), socket.create_server(("127.0.0.1", 0))
    (thread := threading.Thread(target=server.run, args=([bound],))).start()
    try:
        yield bound.getsockname()[1]
    finally:
        server.should_exit = True
        thread.join()


@pytest.mark.parametrize("earlier", [0, 1], ids=["first request", "later request"])
def test_headers_that_trickle_are_ended(monkeypatch, earlier):
    def ended():
        with suppress(ConnectionError):
            connection.sendall(b"x")
        return is_closed(connection)

    monkeypatch.setattr(connections, "HEADER_PATIENCE", 1)
    with bare_server() as port, connect(port) as connection:
        for _ in range(earlier):
            connection.sendall(UNFINISHED + b"no\r\n\r\n")
            assert connection.recv(4096).startswith(b"HTTP/1.1 204")
        connection.sendall(UNFINISHED)
        until(ended, 10)


def test_connections_that_never_finish_a_tls_handshake_count_too(tmp_path, monkeypatch):
    need("openssl")
    request = "openssl req -x509 -newkey ed25519 -nodes -keyout key -out crt -subj /CN=localhost"
    subprocess.run(request.split(), cwd=tmp_path, check=True, capture_output=True)
    monkeypatch.setattr(connections, "MAX_ANONYMOUS", 2)
    tls = ssl.create_default_context(cafile=tmp_path / "crt")
    with (
        bare_server(ssl_certfile=tmp_path / "crt", ssl_keyfile=tmp_path / "key") as port,
        connect(port) as oldest,
        connect(port) as newer,
        tls.wrap_socket(connect(port), server_hostname="localhost") as caller,
    ):
        caller.sendall(UNFINISHED + b"no\r\n\r\n")
        assert caller.recv(4096).startswith(b"HTTP/1.1 204")
        until(lambda: is_closed(oldest), 5)
        assert not is_closed(newer)
