"""A gallery whose disk has no room for SQLite's log, or for the log's index."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.cluster.store.test_copying import enrol, killed_after_enrolling
from tests.support import ROOT, need

pytestmark = pytest.mark.slow

#: What runs on the small disk begins with this.
PRELUDE = """
import itertools, shutil, subprocess, sys
from contextlib import suppress
from pathlib import Path
import irisgrid
from irisgrid.gallery.transfers import copy_gallery
from tests.support import IRISGRID, quick_template

source, disk, target = map(Path, sys.argv[1:])
gallery, filler = shutil.copytree(source, disk / "gallery"), disk / "filler"

def fill(files_too):
    filler.mkdir()
    with suppress(OSError):
        (filler / "bytes").write_bytes(bytes(2**24))
    with suppress(OSError):
        for n in itertools.count() if files_too else ():
            (filler / str(n)).touch()

def copy():
    subprocess.run([IRISGRID, "copy", gallery, target], check=True)

def start_enrolling():
    script = (
        "import sys, irisgrid; from tests.support import quick_template\\n"
        "template, gallery = quick_template(30), irisgrid.open(sys.argv[1]); print(flush=True)\\n"
        "gallery.enroll('new', template); gallery.close()"
    )
    writer = subprocess.Popen([sys.executable, "-c", script, gallery], stdout=subprocess.PIPE)
    writer.stdout.readline()
    return writer
"""
EITHER_WAY = pytest.mark.parametrize("files_too", [False, True], ids=["no bytes", "no files"])


@pytest.fixture
def on_small_disk(tmp_path):
    """Runs a script beside a gallery of three, in a mount namespace, and returns its output."""
    need("unshare")
    if subprocess.run(["unshare", "-rm", "true"]).returncode and not os.environ.get("CI"):
        pytest.skip("needs user namespaces")
    enrol(live := tmp_path / "live", range(3))

    def run(script, logs=""):
        if logs:
            killed_after_enrolling(live, "late")
        for folder in (source := tmp_path / "source", disk := tmp_path / "disk"):
            folder.mkdir()
        for suffix in ("", *logs.split()):
            shutil.copy(live / f"gallery.sqlite{suffix}", source)
        mount = 'mount -t tmpfs -o size=8m,nr_inodes=32 tmpfs "$0" && exec "$@"'
        python = [sys.executable, "-c", PRELUDE + script, source, disk, tmp_path / "target"]
        command = ["unshare", "-rm", "sh", "-c", mount, disk, *python]
        return subprocess.check_output(command, cwd=ROOT, text=True)

    return run


@EITHER_WAY
@pytest.mark.parametrize("logs", ["", "-wal", "-wal -shm"])
def test_a_gallery_is_copied_off_a_full_disk_and_stays_whole(on_small_disk, logs, files_too):
    script = f"""
fill({files_too}); copy(); shutil.rmtree(filler)
print(*(irisgrid.open(place).check().intact for place in (gallery, target)))
"""
    count = 4 if logs else 3
    assert on_small_disk(script, logs) == f"Copied {count} templates.\n{count} {count}\n"


def test_a_copy_has_the_writes_of_a_program_that_keeps_the_gallery_open(on_small_disk):
    script = """
with irisgrid.open(gallery) as opened:
    opened.enroll("before", quick_template(20))
    fill(True); copy(); shutil.rmtree(filler)
    opened.enroll("after", quick_template(21))
print(irisgrid.open(gallery).check().intact)
"""
    assert on_small_disk(script) == "Copied 4 templates.\n5\n"


@EITHER_WAY
def test_a_write_waits_for_the_copy_if_room_is_made_meanwhile(on_small_disk, files_too):
    script = f"""
writers = []
def meanwhile(*_):
    if not writers:
        shutil.rmtree(filler)
        writers.append(start_enrolling())
        with suppress(subprocess.TimeoutExpired):
            print("it did not wait", writers[0].wait(3))
fill({files_too})
print(copy_gallery(gallery, target, meanwhile).intact, writers[0].wait())
print(irisgrid.open(gallery).check().intact)
"""
    assert on_small_disk(script) == "3 0\n4\n"


@EITHER_WAY
def test_a_program_that_read_on_a_full_disk_goes_on_once_there_is_room(on_small_disk, files_too):
    script = f"""
fill({files_too})
with irisgrid.open(gallery) as opened:
    print(opened.status().templates)
    try:
        opened.enroll("early", quick_template(20))
    except irisgrid.GalleryError:
        print("refused")
    shutil.rmtree(filler)
    print(start_enrolling().wait())
    opened.enroll("late", quick_template(21))
    print(opened.check().intact)
"""
    assert on_small_disk(script) == "3\nrefused\n0\n5\n"
