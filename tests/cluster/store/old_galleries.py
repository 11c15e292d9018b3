"""Laying out the galleries of earlier releases, and killing their migration."""

import itertools
import subprocess
import sys

from irisgrid.gallery.transfers import copy_gallery
from tests.cluster.store.support import unpack
from tests.support import ROOT, run_sql

#: It dies as it is about to send the database its nth statement, moving a few records a step.
KILLED_AT = """
import itertools, os, sys, sqlalchemy, irisgrid
from cluster.store.upgrade import migration
migration.AT_ONCE, sent = int(sys.argv[1]), itertools.count()

@sqlalchemy.event.listens_for(sqlalchemy.Engine, "before_cursor_execute")
def die(*_):
    if next(sent) == nth:
        os.kill(os.getpid(), 9)

migration.compile_kernels()
for line in sys.stdin:
    location, nth = line.split()[0], int(line.split()[1])
    if not (child := os.fork()):
        irisgrid.open(location).status()
        os._exit(0)
    print(os.waitpid(child, 0)[1], flush=True)
"""


def lay_out_old(fixture, location, tmp_path):
    """It is put there by `copy`, which must migrate neither side."""
    source = unpack(fixture, tmp_path / "fixture")
    before = run_sql(source, "SELECT format, templates FROM gallery")
    assert copy_gallery(source, location).intact == before[0][1]
    for place in (source, location):
        assert run_sql(place, "SELECT format, templates FROM gallery") == before
    return location


def new_places(kind, request):
    for n in itertools.count():
        if kind == "sqlite":
            yield request.getfixturevalue("tmp_path") / str(n)
        else:
            yield request.getfixturevalue("new_database")()


def killed_while_migrating(places, stride, records_a_step=2):
    """Yield galleries whose migration was killed ever later, until one was not."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    command = [sys.executable, "-c", KILLED_AT, str(records_a_step)]
    with subprocess.Popen(command, cwd=ROOT, text=True, **pipes) as killer:
        for nth, place in zip(range(0, 1000, stride), places, strict=False):
            print(place, nth, file=killer.stdin, flush=True)
            status = int(killer.stdout.readline())
            yield place
            if status != 9:
                break
    assert status == 0 and nth > 100
