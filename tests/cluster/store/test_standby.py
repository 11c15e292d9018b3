"""With a synchronous standby, nothing is acknowledged that a failover could lose."""

import shutil
import signal
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import irisgrid
from tests.postgres import AS_OWNER, initialize, program
from tests.support import quick_template, run_sql, until

WAITING = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep'"

pytestmark = pytest.mark.slow


class Server:
    """Its socket is in the folder above its data, where the port only names it."""

    def __init__(self, folder, port):
        self.folder, self.port, self.process = folder, str(port), None
        self.url = f"postgresql://postgres@/postgres?host={folder.parent}&port={port}"

    def start(self):
        command = [program("postgres"), "-D", self.folder, "-k", self.folder.parent, "-h", ""]
        command += ["-p", self.port]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **AS_OWNER)
        until(lambda: not subprocess.call([program("pg_isready"), "-qd", self.url]))

    def crash(self):
        if self.process:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()


@pytest.fixture
def servers():
    """A primary with a gallery, and its synchronous standby, which has caught up and is down."""
    with tempfile.TemporaryDirectory(prefix="irisgrid-", dir="/tmp") as folder:
        primary, standby = Server(Path(folder, "primary"), 1), Server(Path(folder, "standby"), 2)
        primary.folder.mkdir()
        if AS_OWNER:
            shutil.chown(folder, "postgres")
        initialize(primary.folder)
        try:
            primary.start()
            copy = [program("pg_basebackup"), "-RNc", "fast", "-d", primary.url]
            subprocess.run([*copy, "-D", standby.folder], check=True, **AS_OWNER)
            standby.start()
            setting = "ALTER SYSTEM SET synchronous_standby_names = '*'"
            run_sql(primary.url, setting, "SELECT pg_reload_conf()")
            states = "SELECT sync_state FROM pg_stat_replication"
            until(lambda: run_sql(primary.url, states) == [("sync",)])
            with irisgrid.open(primary.url) as gallery:
                gallery.enroll("first", quick_template(0))
            standby.crash()
            yield primary, standby
        finally:
            primary.crash()
            standby.crash()


def enrol(url):
    with irisgrid.open(url) as gallery:
        return gallery.on_behalf_of("desk", "form 1").enroll("second", quick_template(1))


def test_a_write_that_is_delivered_again_waits_for_the_standby_too(servers):
    primary, standby = servers
    with ThreadPoolExecutor(1) as thread:
        first = thread.submit(enrol, primary.url)
        until(lambda: run_sql(primary.url, WAITING))
        primary.crash()
        assert isinstance(first.exception(), irisgrid.GalleryError)
        primary.start()
        again = thread.submit(enrol, primary.url)
        try:
            until(lambda: again.done() or run_sql(primary.url, WAITING))
            assert not again.done()
        finally:
            standby.start()
        assert again.result()
    primary.crash()
    run_sql(standby.url, "SELECT pg_promote()")
    with irisgrid.open(standby.url) as gallery:
        assert [one.subject for one in gallery.list()] == ["first", "second"]


def test_a_write_whose_wait_for_the_standby_is_cancelled_is_not_acknowledged(servers):
    primary, _ = servers
    with ThreadPoolExecutor(1) as thread:
        write = thread.submit(enrol, primary.url)
        ((pid,),) = until(lambda: run_sql(primary.url, WAITING))
        run_sql(primary.url, f"SELECT pg_cancel_backend({pid})")
        with pytest.raises(irisgrid.GalleryError, match="no standby"):
            write.result()
