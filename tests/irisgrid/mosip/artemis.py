"""A stand-in for ActiveMQ Artemis 2.39, as MOSIP's chart sets it up: no prefixes, auto-creation.

It keeps the rules of Artemis's STOMP handler that the adapter depends on, and no others.
"""

import itertools
import threading
from collections import defaultdict, deque
from socketserver import StreamRequestHandler, ThreadingTCPServer
from typing import NamedTuple

SERVER = "ActiveMQ-Artemis/2.39.0 ActiveMQ Artemis Messaging Engine"
DEFAULT_WINDOW_BYTES = 10 * 1024


class Message(NamedTuple):
    body: bytes
    is_bytes: bool = False
    is_durable: bool = True


class Artemis(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, server=SERVER, forbidden=()):
        """`server` is None where the header is turned off. No one may read `forbidden` queues."""
        super().__init__(("127.0.0.1", 0), Connection)
        self.name, self.forbidden = server, forbidden
        self.url = f"stomp://127.0.0.1:{self.server_address[1]}"
        #: The anycast queues, which are what MOSIP's JMS client uses.
        self.queues, self.consumers, self.lock = defaultdict(deque), [], threading.RLock()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def put(self, queue, *messages):
        with self.lock:
            self.queues[queue].extend(messages)
            self.deliver()

    def deliver(self):
        """Consumers take turns, each for as long as it has any credit left."""
        while any([consumer.take() for consumer in self.consumers]):  # noqa: C419
            pass

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Connection(StreamRequestHandler):
    def handle(self):
        self.unacknowledged, self.numbers = {}, itertools.count()
        try:
            while frame := self._read():
                command, headers, body = frame
                with self.server.lock:
                    refusal = getattr(self, f"on_{command.lower()}")(headers, body)
                    if refusal:
                        self._write("ERROR", {"message": refusal})
                    elif "receipt" in headers:
                        self._write("RECEIPT", {"receipt-id": headers["receipt"]})
                    self.server.deliver()
        except OSError:
            pass
        finally:
            self._leave()

    def on_stomp(self, headers, body):
        named = {"server": self.server.name} if self.server.name else {}
        self._write("CONNECTED", {"version": "1.2", "heart-beat": "0,0", **named})

    def on_subscribe(self, headers, body):
        """Any other subscription is to a topic, which MOSIP's queue never feeds."""
        if headers["destination"] in self.server.forbidden:
            return "no permission to consume"
        assert headers["ack"] == "client-individual"
        if headers.get("subscription-type") == "ANYCAST":
            window = headers.get("consumer-window-size") or headers.get("activemq.prefetchSize")
            self.credit = int(window or DEFAULT_WINDOW_BYTES)
            self.subscription, self.queue = headers["id"], headers["destination"]
            self.server.consumers.append(self)
        return None

    def on_send(self, headers, body):
        """Any other message goes to a topic with no subscribers, and gets its receipt too."""
        if headers.get("destination-type") == "ANYCAST":
            kind = ("content-length" in headers, headers.get("persistent") == "true")
            self.server.queues[headers["destination"]].append(Message(body, *kind))

    def on_ack(self, headers, body):
        if headers["id"] not in self.unacknowledged:
            return "no such message"
        self.credit += self.unacknowledged.pop(headers["id"])[1]
        return None

    def on_disconnect(self, headers, body):
        self._leave()

    def take(self):
        queue = self.server.queues[self.queue]
        if not queue or self.credit <= 0:
            return False
        message, name = queue.popleft(), f"{id(self)},{next(self.numbers)}"
        headers = {"subscription": self.subscription, "message-id": name, "ack": name}
        headers |= {"destination": self.queue, "destination-type": "ANYCAST", "priority": 4}
        headers |= {"content-length": len(message.body)} if message.is_bytes else {}
        size = self._write("MESSAGE", headers, message.body)
        self.unacknowledged[name], self.credit = (message, size), self.credit - size
        return True

    def _leave(self):
        with self.server.lock:
            if self in self.server.consumers:
                self.server.consumers.remove(self)
                returned = [message for message, _ in self.unacknowledged.values()]
                self.server.queues[self.queue].extendleft(reversed(returned))
                self.server.deliver()

    def _read(self):
        """The adapter's bodies are JSON, so the first zero byte ends a frame."""
        data = b"".join(iter(lambda: self.rfile.read(1).strip(b"\0"), b"")).lstrip(b"\n")
        head, _, body = data.partition(b"\n\n")
        command, *lines = head.decode().split("\n")
        return command and (command, dict(line.split(":", 1) for line in lines), body)

    def _write(self, command, headers, body=b""):
        lines = "".join(f"{name}:{value}\n" for name, value in headers.items())
        return self.wfile.write(f"{command}\n{lines}\n".encode() + body + b"\0\n")
