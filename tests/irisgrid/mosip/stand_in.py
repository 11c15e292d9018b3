"""A real broker, a stand-in for MOSIP's login and data share, and MOSIP's end of the queues."""

import base64
import json
import os
import threading
import uuid
from collections import defaultdict
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import stomp
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from tests.services import Service
from tests.support import IRISGRID, free_port, need, until

ACTIVEMQ = Path("/usr/share/activemq")
SECRET = "the client's secret"
CONFIGURATION = """
<beans xmlns="http://www.springframework.org/schema/beans"
  xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
  xsi:schemaLocation="http://www.springframework.org/schema/beans
    http://www.springframework.org/schema/beans/spring-beans-2.0.xsd
    http://activemq.apache.org/schema/core http://activemq.apache.org/schema/core/activemq-core.xsd">
  <broker xmlns="http://activemq.apache.org/schema/core" useJmx="false" dataDirectory="{folder}">
    <transportConnectors><transportConnector uri="stomp://127.0.0.1:{port}"/></transportConnectors>
  </broker>
</beans>
"""


def new_key():
    return rsa.generate_private_key(65537, 2048)


def encrypt(data, key):
    session, associated = os.urandom(32), os.urandom(32)
    oaep = padding.OAEP(padding.MGF1(hashes.SHA256()), hashes.SHA256(), None)
    head = b"VER_R2" + os.urandom(32) + key.public_key().encrypt(session, oaep)
    body = associated + AESGCM(session).encrypt(associated[:12], data, associated)
    return base64.urlsafe_b64encode(head + b"#KEY_SPLITTER#" + body).rstrip(b"=")


def errors(code):
    return json.dumps({"errors": [{"errorCode": code, "message": "refused"}]}).encode()


class ShareHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["request"]
        if asked != {"appId": "regproc", "clientId": "tester", "secretKey": SECRET}:
            return self._answer(errors("KER-ATH-026"))
        self.server.logins += 1
        self.server.token = f"Authorization={uuid.uuid4().hex}"
        return self._answer(b'{"errors": null}', {"Set-Cookie": f"{self.server.token}; HttpOnly"})

    def do_GET(self):
        self.server.fetched.append(self.path)
        if self.headers["Cookie"] != self.server.token:
            return self._answer(errors("KER-ATH-401"))
        data = self.server.files.get(self.path, errors("DAT-SER-004"))
        data = data() if callable(data) else data
        return (
            self._answer(b"", {"Location": data}, 302)
            if isinstance(data, str)
            else self._answer(data)
        )

    def _answer(self, body, headers=(), status=200):
        self.send_response(status)
        for header in {**dict(headers), "Content-Length": len(body)}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Share(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), ShareHandler)
        self.files, self.fetched, self.logins, self.token = {}, [], 0, "none yet"
        self.origin = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def put(self, data):
        """`data` is bytes, a place to redirect to, or a function that gives either."""
        self.files[path := f"/v1/datashare/get/{uuid.uuid4().hex}"] = data
        return self.origin + path


class Platform(stomp.ConnectionListener):
    def __init__(self, folder, gallery):
        need("java", str(ACTIVEMQ / "bin" / "activemq.jar"))
        self.share, self.key, self.port = Share(), new_key(), free_port()
        self.replies, self.stomp = defaultdict(list), None
        (folder / "broker.xml").write_text(CONFIGURATION.format(folder=folder, port=self.port))
        java = ["java", "-XX:TieredStopAtLevel=1", f"-Dactivemq.home={ACTIVEMQ}"]
        java += [f"-Dactivemq.base={folder}", "-jar", ACTIVEMQ / "bin" / "activemq.jar"]
        start = ["start", f"xbean:file:{folder}/broker.xml"]
        self.broker = Service([*java, *start], folder / "broker.log", cwd=folder)
        pem = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8)
        (folder / "key").write_bytes(self.key.private_bytes(*pem, serialization.NoEncryption()))
        command = [IRISGRID, "mosip", gallery, "--broker", f"stomp://127.0.0.1:{self.port}"]
        command += ["--login", self.share.origin, "--data-share", self.share.origin]
        command += ["--client-id", "tester", "--key", folder / "key", "--timeout", "20"]
        environment = os.environ | {"IRISGRID_MOSIP_SECRET": SECRET}
        self.adapter = Service(command, folder / "adapter.log", env=environment)

    def connected(self):
        if not (self.stomp and self.stomp.is_connected()):
            hosts = [("127.0.0.1", self.port)]
            self.stomp = stomp.Connection12(
                hosts, reconnect_attempts_max=1, auto_content_length=False
            )
            self.stomp.set_listener("", self)
            with suppress(stomp.exception.StompException):
                self.stomp.connect(wait=True)
                self.stomp.subscribe("/queue/abis-to-mosip", "1", "client-individual")
        return self.stomp.is_connected()

    def on_message(self, frame):
        reply = json.loads(frame.body)
        self.replies[reply["requestId"]].append((reply, "content-length" in frame.headers))
        with suppress(stomp.exception.StompException, OSError):
            self.stomp.ack(frame.headers["ack"])

    def send(self, request, as_bytes=False):
        """Send a request, or any text, and return the request's id."""
        until(self.connected)
        body = (request if isinstance(request, str) else json.dumps(request)).encode()
        headers = {"persistent": "true"} | ({"content-length": len(body)} if as_bytes else {})
        self.stomp.send("/queue/mosip-to-abis", body, headers=headers)
        return "" if isinstance(request, str) else request.get("requestId", "")

    def reply(self, request_id):
        return until(lambda: self.connected() and self.replies[request_id], 120)[0][0]

    def ask(self, request):
        self.replies.pop(request.get("requestId", ""), None)
        return self.reply(self.send(request))

    def insert(self, reference, cbeff):
        url = self.share.put(encrypt(cbeff, self.key))
        return message("insert", referenceId=reference, referenceURL=url)


def message(action, **fields):
    common = {"version": "1.1", "requestId": str(uuid.uuid4())}
    return {
        "id": f"mosip.abis.{action}",
        **common,
        "requesttime": "2027-01-01T10:00:00.000Z",
        **fields,
    }


def identify(reference, among=None, **flags):
    listed = {"referenceIds": [{"referenceId": name} for name in among or ()]}
    extra = ({"gallery": listed} if among else {}) | ({"flags": flags} if flags else {})
    return message("identify", referenceId=reference, **extra)


def outcome(reply):
    return reply.get("failureReason", "success" if reply["returnValue"] == "1" else None)


def candidates(reply):
    return [candidate["referenceId"] for candidate in reply["candidateList"]["candidates"]]


@contextmanager
def running_platform(folder, gallery):
    platform = Platform(folder, gallery)
    try:
        yield platform
    finally:
        platform.adapter.end()
        platform.broker.end()
        platform.share.shutdown()
        platform.share.server_close()
