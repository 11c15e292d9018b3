import pytest

from cluster.remote.queue import claiming, roster
from cluster.remote.queue.client import QueueClient
from cluster.remote.queue.connection import connect
from cluster.remote.queue.embedded import running_redis


@pytest.fixture
def url(tmp_path):
    with running_redis(tmp_path) as url:
        yield url


@pytest.fixture
def client(url):
    with connect(url) as redis:
        claiming.claim(redis, "epoch", 200, is_embedded=True)
        roster.report(redis, "scheduler", 1)
    yield (client := QueueClient(url, timeout=20))
    client.close()
