"""A cluster whose store or Redis is out of service for a while, seen only as a client sees it."""

import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
import redis

import irisgrid
from tests.postgres import running_postgres
from tests.support import need, quick_template, served, subjects, until

#: Longer than all the retries of a request that fails for any other reason.
OUTAGE_SECONDS = 45


@pytest.fixture(scope="module")
def own_redis(tmp_path_factory):
    need("redis-server")
    folder = tmp_path_factory.mktemp("redis")
    settings = f"--port 0 --unixsocket {folder}/s --appendonly yes --appendfsync always"
    with subprocess.Popen(["redis-server", *settings.split()], cwd=folder) as server:
        until((folder / "s").exists)
        yield f"unix://{folder}/s"
        server.kill()


@pytest.fixture(scope="module")
def cluster(own_redis):
    with running_postgres() as url, psycopg.connect(url, autocommit=True) as admin:
        admin.execute("CREATE DATABASE iris")
        with served(url.replace("/postgres?", "/iris?"), "--redis", own_redis) as (scheduler, _):
            yield scheduler, admin


def test_an_accepted_deletion_waits_out_an_outage_of_the_store(cluster, own_redis):
    _, admin = cluster
    with irisgrid.open(own_redis) as gallery, irisgrid.open(own_redis, timeout=2) as impatient:
        gallery.enroll("leaving", quick_template(1))
        admin.execute("ALTER DATABASE iris ALLOW_CONNECTIONS false")
        admin.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname='iris'")
        with pytest.raises(irisgrid.TimedOut, match="still carried out"):
            impatient.delete("leaving")
        time.sleep(OUTAGE_SECONDS)
        admin.execute("ALTER DATABASE iris ALLOW_CONNECTIONS true")
        until(lambda: not gallery.templates("leaving"), 20)


def test_a_redis_over_its_memory_limit_drains(cluster, own_redis):
    scheduler, _ = cluster
    client, probes = redis.from_url(own_redis), [quick_template(2, 1)] * 8
    with irisgrid.open(own_redis, timeout=30) as gallery, ThreadPoolExecutor(8) as threads:
        gallery.enroll("staying", quick_template(2))
        gallery.identify(probes[0])
        scheduler.send_signal(signal.SIGSTOP)
        try:
            searches = [threads.submit(gallery.identify, probe) for probe in probes]
            time.sleep(2)
            client.config_set("maxmemory", 1)
        finally:
            scheduler.send_signal(signal.SIGCONT)
        try:
            assert [subjects(search.result()) for search in searches] == [["staying"]] * 8
        finally:
            client.config_set("maxmemory", 0)
