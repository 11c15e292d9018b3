"""ActiveMQ, over STOMP. A message is acknowledged only once the broker has stored its reply."""

import logging
import queue
import threading
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import stomp
from stomp.exception import StompException

from cluster.addresses import is_loopback
from irisgrid.mosip.dialects import CLASSIC, dialect_of
from irisgrid.mosip.dispatch import Dispatcher
from workers.errors import InvalidRequest

HEARTBEAT_MS = 10_000
RECEIPT_SECONDS = 60

log = logging.getLogger("irisgrid")


@dataclass(frozen=True)
class Broker:
    url: str
    requests: str
    replies: str
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    #: For stomp+ssl: the certificates to trust.
    ca: str | None = None

    def __post_init__(self) -> None:
        parts = urlsplit(self.url)
        if parts.scheme not in ("stomp", "stomp+ssl") or not parts.hostname or "@" in parts.netloc:
            raise InvalidRequest("the broker's URL is stomp://HOST:PORT or stomp+ssl://HOST:PORT")
        if parts.scheme == "stomp+ssl" and not self.ca:
            raise InvalidRequest("stomp+ssl needs --broker-ca")
        if not (self.password or is_loopback(parts.hostname)):
            raise InvalidRequest("a broker beyond loopback needs IRISGRID_BROKER_PASSWORD[_FILE]")


class Session(stomp.ConnectionListener):  # type: ignore[misc]
    """One connection. Once it is lost, the broker delivers its unanswered messages again."""

    def __init__(self, broker: Broker) -> None:
        self._broker, parts = broker, urlsplit(broker.url)
        hosts = [(parts.hostname, parts.port or 61613)]
        # Both brokers take a frame with a length for a bytes message, and one without for text.
        self._stomp: Any = stomp.Connection12(
            hosts,
            prefer_localhost=False,
            try_loopback_connect=False,
            reconnect_attempts_max=1,
            timeout=RECEIPT_SECONDS,
            heartbeats=(HEARTBEAT_MS, HEARTBEAT_MS),
            auto_content_length=False,
            auto_decode=False,
        )
        if parts.scheme == "stomp+ssl":
            self._stomp.set_ssl(hosts, ca_certs=broker.ca)
        self._stomp.set_listener("", self)
        self._receipts: dict[str, threading.Event] = {}
        self._connected, self._lost = threading.Event(), False
        self._dialect = CLASSIC
        self.frames: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def open(self) -> None:
        self._stomp.connect(self._broker.user, self._broker.password)
        if not self._connected.wait(RECEIPT_SECONDS) or self._lost:
            raise ConnectionError("the broker refused the connection")
        requests = self._dialect.prefix + self._broker.requests
        subscribe = partial(self._stomp.subscribe, requests, "1", "client-individual")
        if not self._is_confirmed(subscribe, self._dialect.subscribe_headers):
            raise ConnectionError("the broker refused the subscription")

    def respond(self, frame: Any, reply: bytes) -> None:
        headers = {"persistent": "true", **self._dialect.send_headers}
        if "content-length" in frame.headers:
            headers["content-length"] = str(len(reply))
        send = partial(self._stomp.send, self._dialect.prefix + self._broker.replies, reply)
        with suppress(StompException, OSError):
            if self._is_confirmed(send, headers):
                self._stomp.ack(frame.headers["ack"])
            else:
                self.on_disconnected()

    def _is_confirmed(self, send: Callable[..., None], headers: Mapping[str, str]) -> bool:
        """Send a frame, and wait for the broker's receipt."""
        receipt = uuid.uuid4().hex
        received = self._receipts[receipt] = threading.Event()
        try:
            send(headers={**headers, "receipt": receipt})
            return not self._lost and received.wait(RECEIPT_SECONDS) and not self._lost
        finally:
            del self._receipts[receipt]

    def close(self) -> None:
        with suppress(StompException, OSError):
            if not self._lost:
                self._stomp.disconnect()
        self._stomp.transport.disconnect_socket()

    def on_connected(self, frame: Any) -> None:
        self._dialect = dialect_of(frame.headers.get("server"))
        self._connected.set()

    def on_message(self, frame: Any) -> None:
        self.frames.put(frame)

    def on_receipt(self, frame: Any) -> None:
        with suppress(KeyError):
            self._receipts[frame.headers["receipt-id"]].set()

    def on_error(self, frame: Any) -> None:
        log.warning("the broker reports an error", extra={"reason": frame.headers.get("message")})
        self.on_disconnected()

    def on_disconnected(self) -> None:
        self._lost = True
        self.frames.put(None)
        for waiting in (self._connected, *self._receipts.values()):
            waiting.set()


def consume(broker: Broker, dispatcher: Dispatcher, on_connect: Callable[[], None]) -> None:
    """Run until an exception, such as SystemExit, and then answer the requests under way."""
    while True:
        session = Session(broker)
        try:
            session.open()
            on_connect()
            while frame := session.frames.get():
                dispatcher.submit(frame.body or b"", partial(session.respond, frame))
            log.warning("lost the broker")
        except (StompException, OSError) as error:
            log.warning("cannot reach the broker", extra={"reason": repr(error)})
        except BaseException:
            dispatcher.drain()
            raise
        finally:
            session.close()
        time.sleep(1)
