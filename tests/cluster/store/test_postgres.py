import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from psycopg.conninfo import conninfo_to_dict

import irisgrid
from tests.postgres import AS_OWNER
from tests.support import IRISGRID, need, quick_template, run_sql, subjects, until

PGBOUNCER = shutil.which("pgbouncer") or "/usr/sbin/pgbouncer"


@pytest.mark.parametrize(
    "given, used", [("off", "on"), ("local", "on"), ("remote_apply", "remote_apply")]
)
def test_a_write_only_ever_raises_synchronous_commit(new_database, given, used):
    url = new_database()
    run_sql(
        url, f"ALTER DATABASE {conninfo_to_dict(url)['dbname']} SET synchronous_commit = {given}"
    )
    with irisgrid.open(url) as gallery:
        gallery.enroll("a", quick_template(0))
        run_sql(
            url, "ALTER TABLE events ADD seen TEXT DEFAULT current_setting('synchronous_commit')"
        )
        gallery.delete("a")
    assert run_sql(url, "SELECT seen FROM events WHERE action = 'delete'") == [(used,)]


def test_a_url_may_list_several_hosts(new_database, tmp_path):
    """Nothing listens in the first folder, so the second is used."""
    settings = conninfo_to_dict(new_database())
    hosts = ",".join(f"{host}:5432".replace("/", "%2F") for host in (tmp_path, settings["host"]))
    with irisgrid.open(f"postgresql://postgres@{hosts}/{settings['dbname']}") as gallery:
        gallery.enroll("a", quick_template(0))
        assert subjects(gallery.identify(quick_template(0, 1))) == ["a"]


@pytest.fixture
def pooled(new_database):
    need(PGBOUNCER)
    settings = conninfo_to_dict(new_database())
    with tempfile.TemporaryDirectory(prefix="irisgrid-", dir="/tmp") as folder:
        Path(folder, "pooler.ini").write_text(
            f"[databases]\niris = host={settings['host']} dbname={settings['dbname']} "
            "user=postgres\n"
            f"[pgbouncer]\nunix_socket_dir = {folder}\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
        )
        if AS_OWNER:
            shutil.chown(folder, "postgres")
        command = [PGBOUNCER, f"{folder}/pooler.ini"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, **AS_OWNER) as pooler:
            try:
                until(Path(folder, ".s.PGSQL.6432").exists)
                yield f"postgresql://postgres@/iris?host={folder}&port=6432"
            finally:
                pooler.terminate()


@pytest.mark.slow
def test_a_gallery_works_through_pgbouncer_in_transaction_mode(pooled, tmp_path):
    def life(n):
        gallery.enroll(f"p{n}", quick_template(n))
        found = subjects(gallery.identify(quick_template(n, 1)))
        return found, gallery.delete(f"p{n}") if n % 2 else None

    with irisgrid.open(pooled) as gallery, ThreadPoolExecutor(6) as threads:
        for n, outcome in enumerate(threads.map(life, range(60))):
            assert outcome == ([f"p{n}"], {f"p{n}": 1} if n % 2 else None)
        assert gallery.dedupe() == []
    for words, expected in ((["copy", pooled, tmp_path], "Copied 30"), (["audit", pooled], "p59")):
        assert expected in subprocess.check_output([IRISGRID, *words], text=True)
