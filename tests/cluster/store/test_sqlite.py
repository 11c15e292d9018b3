import os
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

import irisgrid
from tests.support import IRISGRID, ROOT, need, quick_template, run_sql, subjects, until

#: `.ci/run` puts SQLite 3.36 here.
OLD_SQLITE = Path(os.environ.get("IRISGRID_OLD_SQLITE", ROOT / ".venv/old-sqlite")) / "lib"


def holds_strip(folder, identity):
    """Another process reads, since closing a file drops all of this one's locks on it."""
    files = subprocess.run(["cat", *folder.iterdir()], capture_output=True).stdout
    return quick_template(identity).pixels[9000:9040] in files


@pytest.mark.slow
def test_a_search_is_right_on_a_sqlite_whose_group_concat_stops_at_zero(tmp_path):
    need(str(OLD_SQLITE / "libsqlite3.so.0"))
    script = (
        "import sqlite3, sys, irisgrid; from tests.support import quick_template as t\n"
        "assert sqlite3.sqlite_version_info < (3, 37)\n"
        "gallery = irisgrid.open(sys.argv[1])\n"
        "people = [irisgrid.Sample(t(n), str(n), None, {'a': n}) for n in range(60)]\n"
        "list(gallery.enroll_many(people))\n"
        "print(*(m.subject for n in range(60) for m in gallery.identify(t(n, 1)).candidates))"
    )
    environment = os.environ | {"LD_LIBRARY_PATH": str(OLD_SQLITE)}
    command = [sys.executable, "-c", script, tmp_path]
    printed = subprocess.check_output(command, cwd=ROOT, env=environment, text=True)
    assert printed.split() == [str(n) for n in range(60)]


def test_an_audit_that_is_paused_in_a_pipe_keeps_no_deleted_strip(tmp_path):
    with irisgrid.open(tmp_path) as gallery:
        gallery.enroll("a", quick_template(0))
    others = "time, caller, action, request, outcome, subjects, details"
    doubling = f"INSERT INTO events SELECT number + {{}}, {others} FROM events"
    run_sql(tmp_path, *[doubling.format(2**n) for n in range(13)])
    with subprocess.Popen([IRISGRID, "audit", tmp_path], stdout=subprocess.PIPE) as audit:
        audit.stdout.readline()
        with irisgrid.open(tmp_path) as gallery:
            gallery.delete("a")
        assert not holds_strip(tmp_path, 0) and audit.poll() is None
        audit.kill()


def test_a_deletion_during_a_long_read_holds_up_no_write_and_is_purged_after_it(tmp_path):
    def connect():
        return closing(sqlite3.connect(tmp_path / "gallery.sqlite", 2, isolation_level=None))

    with irisgrid.open(tmp_path) as gallery, ThreadPoolExecutor() as pool:
        gallery.enroll("a", quick_template(0))
        gallery.enroll("b", quick_template(1))
        with connect() as copying, connect() as searching:
            copying.execute("BEGIN")
            copying.execute("SELECT count(*) FROM strips").fetchall()
            deletion = pool.submit(gallery.delete, "a")
            until(lambda: gallery.status().templates == 1)
            for _ in range(10):
                # A search ends by writing its event, for which it needs this lock.
                searching.execute("BEGIN IMMEDIATE")
                searching.execute("COMMIT")
                time.sleep(0.02)
            assert deletion.result() == {"a": 1} and holds_strip(tmp_path, 0)
            assert subjects(gallery.identify(quick_template(1, 1))) == ["b"]
        until(lambda: not holds_strip(tmp_path, 0), 10)
