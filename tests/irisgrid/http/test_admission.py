"""One token cannot take the service from the others."""

import select
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import psutil
import pytest

from tests.records import upload
from tests.support import until

PART = b'--b\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n'


def begin_upload(service, token, size):
    connection = socket.create_connection(("127.0.0.1", service.admin.base_url.port), 40)
    head = (
        f"POST /v1/identify HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\n"
        f"Content-Type: multipart/form-data; boundary=b\r\nContent-Length: {size}\r\n\r\n"
    )
    connection.sendall(head.encode() + PART)
    return connection


def test_uploads_that_trickle_shut_no_one_else_out_and_are_ended(service):
    token = service.issue("trickler", "--rights", "search")
    own = service.client(token)
    with ExitStack() as stack:
        uploads = [stack.enter_context(begin_upload(service, token, 10**6)) for _ in range(65)]
        # Once one is refused, the others have all the token's places.
        (refused,), _, _ = select.select(uploads, [], [], 10)
        assert refused.recv(12) == b"HTTP/1.1 503"
        uploads.remove(refused)
        assert own.post("/v1/identify", files=[upload(1, 1)]).status_code == 503
        assert service.admin.post("/v1/identify", files=[upload(1, 1)]).json()["status"] == "match"
        assert own.get("/metrics").status_code == 200
        uploads[0].settimeout(2)
        for _ in range(15):
            uploads[0].sendall(b"x")
            try:
                assert uploads[0].recv(12) == b"HTTP/1.1 408"
                break
            except TimeoutError:
                continue
        else:
            pytest.fail("a byte every two seconds kept the upload alive")


def test_large_uploads_at_once_take_bounded_memory(service):
    server, body = psutil.Process(service.process.pid), bytes(30 * 10**6)
    before = peak = server.memory_info().rss
    with ThreadPoolExecutor(16) as threads:
        posts = [
            threads.submit(service.admin.post, "/v1/identify", files={"image": body})
            for _ in range(16)
        ]
        while not all(post.done() for post in posts):
            peak = max(peak, server.memory_info().rss)
    assert {post.result().json()["code"] for post in posts} == {"unreadable"}
    assert peak - before < 250e6


@contextmanager
def shards_paused(service):
    children = psutil.Process(service.process.pid).children(recursive=True)
    shards = [child for child in children if child.name().startswith("ray::Shard")]
    for shard in shards:
        shard.suspend()
    try:
        yield
    finally:
        for shard in shards:
            shard.resume()


def test_searches_that_hang_can_be_cancelled_or_revoked_and_hold_up_no_write(service):
    def depth():
        return service.admin.get("/v1/status").json()["cluster"]["queue_depth"]

    service.admin.post("/v1/subjects", data={"subject": "leaving"}, files=[upload(45)])
    greedy = service.client(service.issue("greedy", "--rights", "search"))
    with shards_paused(service):
        jobs = [
            greedy.post("/v1/jobs", files=[upload(2, 1)]).headers["Location"] for _ in range(35)
        ]
        assert service.admin.delete("/v1/subjects?subject=leaving", timeout=5).json()["deleted"]
        assert service.admin.delete(jobs[0]).status_code == 404
        for job in (jobs[0], jobs[-1]):
            assert greedy.delete(job).json()["result"]["reason"] == "it was cancelled"
        assert depth() == 33
        service.issue("greedy", "--revoke")
        until(lambda: depth() == 0, 5)
