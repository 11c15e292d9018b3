"""SQLite keeps its locks whatever is read, and no checkpoint meets another process's commit."""

import fcntl
import os
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, suppress
from pathlib import Path

import pytest

import irisgrid
from cluster.store import Store
from tests.support import quick_template, save_eye


def locked_files(folder):
    """Those on which this process has a POSIX lock."""
    locks = [line.split() for line in Path("/proc/locks").read_text().splitlines()]
    own = {int(lock[5].split(":")[2]) for lock in locks if lock[4] == str(os.getpid())}
    return {path.name for path in folder.iterdir() if path.stat().st_ino in own}


READERS = {
    "a folder": lambda path: irisgrid.read_samples(path.parent.parent),
    "an image": irisgrid.extract,
    "a source": irisgrid.read_probes,
    "a template": irisgrid.Template.load,
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("alias", [None, "link.png", "link.csv", "hard.xlsx", "hard.dat"])
def test_no_reader_takes_a_gallerys_locks_away(tmp_path, reader, alias):
    save_eye(tmp_path / "people/ada/1.png", 1)
    with irisgrid.open(folder := tmp_path / "gallery") as gallery:
        gallery.enroll("a", quick_template(0))
        held = locked_files(folder)
        assert held == {"gallery.sqlite", "gallery.sqlite-shm"}
        for name in held:
            path = folder / name
            if alias:
                path = tmp_path / "people" / f"{len(name)}{alias}"
                (path.symlink_to if "link" in alias else path.hardlink_to)(folder / name)
            with suppress(irisgrid.UnreadableInput):
                READERS[reader](path)
        assert locked_files(folder) == held


def test_commits_and_checkpoints_wait_for_another_process_that_is_writing(tmp_path):
    with irisgrid.open(tmp_path) as gallery, ThreadPoolExecutor(2) as threads:
        gallery.enroll("a", quick_template(0))
        with closing(Store(tmp_path)) as store:
            fcntl.flock(other := os.open(tmp_path, os.O_RDONLY), fcntl.LOCK_EX)
            work = [threads.submit(store.purge), threads.submit(gallery.delete, "a")]
            done_early = wait(work, 0.5).done
            os.close(other)
            assert not done_early and [one.result() for one in work] == [None, {"a": 1}]
