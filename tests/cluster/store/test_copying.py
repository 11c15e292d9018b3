import itertools
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

import irisgrid
from irisgrid.gallery.transfers import copy_gallery
from tests.support import IRISGRID, ROOT, need, quick_template, run_sql, subjects, until


def copy(source, target):
    return subprocess.run([IRISGRID, "copy", source, target], capture_output=True, text=True)


def enrol(location, people):
    with irisgrid.open(location) as gallery:
        samples = (irisgrid.Sample(quick_template(n % 9), f"p{n}", None, {"a": n}) for n in people)
        list(gallery.enroll_many(samples))


@pytest.mark.slow
def test_a_copy_there_and_back_keeps_every_row_and_takes_a_new_epoch(tmp_path, new_database):
    places = [tmp_path / "first", new_database(), tmp_path / "last"]
    enrol(places[0], range(600))
    with irisgrid.open(places[0]) as gallery:
        gallery.delete("p7")
        gallery.identify(quick_template(0))
    for pair in itertools.pairwise(places):
        assert copy(*pair).stdout == "Copied 599 templates.\n"
    dumps, epochs = [], set()
    for place in (places[0], places[2]):
        ((epoch, checksum),) = run_sql(place, "SELECT epoch, checksum FROM gallery")
        epochs.add(epoch)
        with closing(sqlite3.connect(place / "gallery.sqlite")) as file:
            lines = (
                line.replace(epoch, "").replace(f",{checksum})", "") for line in file.iterdump()
            )
            dumps.append(sorted(lines))
    assert dumps[0] == dumps[1] and len(epochs) == 2
    for place in places[1:]:
        assert "already" in copy(places[0], place).stderr


def test_a_copy_that_is_interrupted_leaves_no_gallery(tmp_path, location):
    enrol(tmp_path / "source", [0])
    with pytest.raises(ZeroDivisionError):
        copy_gallery(tmp_path / "source", location, lambda *_: 1 / 0)
    assert not irisgrid.open(location).exists()


@pytest.mark.slow
def test_a_copy_that_is_killed_leaves_no_strips_behind(tmp_path):
    enrol(tmp_path / "source", range(2000))
    target = tmp_path / "target"
    with subprocess.Popen([IRISGRID, "copy", tmp_path / "source", target]) as process:
        until(lambda: sum(path.stat().st_size for path in target.glob("*.new")) > 10**6)
        process.kill()
    until(lambda: not list(target.iterdir()), 10)


def test_drafts_that_a_power_cut_left_are_removed_at_the_next_use(tmp_path):
    enrol(tmp_path, [0])
    for name in (f"{'a' * 32}.new", f"{'a' * 32}.new-journal", "notes.new"):
        (tmp_path / name).write_bytes(b"strips")
    with irisgrid.open(tmp_path) as gallery:
        gallery.status()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["gallery.sqlite", "notes.new"]


def killed_after_enrolling(location, subject):
    """The write is then in the log alone."""
    script = (
        "import os, sys, irisgrid; from tests.support import quick_template\n"
        "gallery = irisgrid.open(sys.argv[1])\n"
        "gallery.enroll(sys.argv[2], quick_template(20)); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script, location, subject], cwd=ROOT, check=True)
    assert (location / "gallery.sqlite-wal").stat().st_size


@pytest.mark.slow
def test_a_restore_never_adopts_the_log_of_the_gallery_that_it_replaces(tmp_path):
    enrol(live := tmp_path / "live", range(3))
    copy(live, tmp_path / "backup")
    enrol(live, range(3, 40))
    killed_after_enrolling(live, "late")
    (live / "gallery.sqlite").unlink()
    copy(tmp_path / "backup", live)
    assert run_sql(live, "PRAGMA integrity_check") == [("ok",)]
    with irisgrid.open(live) as gallery:
        assert gallery.status().templates == 3
        assert subjects(gallery.identify(quick_template(2, 1))) == ["p2"]


@pytest.mark.slow
def test_a_program_whose_gallery_was_replaced_does_not_write_into_the_void(tmp_path):
    with irisgrid.open(tmp_path / "live") as gallery:
        gallery.enroll("a", quick_template(0))
        copy(tmp_path / "live", tmp_path / "backup")
        (tmp_path / "live/gallery.sqlite").unlink()
        copy(tmp_path / "backup", tmp_path / "live")
        with pytest.raises(irisgrid.GalleryError, match="replaced"):
            gallery.enroll("b", quick_template(1))


@pytest.mark.parametrize("files", ["", "-wal", "-wal -shm"])
@pytest.mark.slow
def test_a_backup_on_read_only_media_is_restored(tmp_path, files):
    need("unshare")
    if subprocess.run(["unshare", "-rm", "true"]).returncode and not os.environ.get("CI"):
        pytest.skip("needs user namespaces")
    enrol(live := tmp_path / "live", range(3))
    if files:
        killed_after_enrolling(live, "late")
    (media := tmp_path / "media").mkdir()
    for suffix in ("", *files.split()):
        shutil.copy(live / f"gallery.sqlite{suffix}", media)
    script = 'mount --bind -o ro "$1" "$1" && ! touch "$1/x" && "$0" copy "$1" "$2"'
    command = ["unshare", "-rm", "sh", "-c", script, IRISGRID, media, tmp_path / "restored"]
    assert subprocess.check_output(command, text=True) == f"Copied {4 if files else 3} templates.\n"
