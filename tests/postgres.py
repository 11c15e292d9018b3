"""A PostgreSQL server for the tests."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support import need, until

#: PostgreSQL refuses to run as root.
AS_OWNER = {"user": "postgres", "cwd": "/"} if os.geteuid() == 0 else {}


def program(name):
    """Debian keeps the server's programs off PATH."""
    found = [*sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}")), shutil.which(name)]
    path = str(next(filter(None, found), name))
    need(path)
    return path


def initialize(folder, *options):
    command = [program("initdb"), "--no-sync", "-U", "postgres", "-E", "UTF8", *options]
    if AS_OWNER:
        shutil.chown(folder, "postgres")
    subprocess.run([*command, "-D", folder], check=True, capture_output=True, **AS_OWNER)


@contextmanager
def running_postgres(*options):
    """Yield the URL of a server on a Unix socket."""
    with tempfile.TemporaryDirectory(prefix="irisgrid-", dir="/tmp") as folder:
        initialize(folder)
        command = [program("postgres"), "-D", folder, "-k", folder, "-h", "", *options]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, **AS_OWNER) as server:
            try:
                until(lambda: not subprocess.call([program("pg_isready"), "-qh", folder]))
                yield f"postgresql://postgres@/postgres?host={folder}"
            finally:
                server.send_signal(signal.SIGINT)
