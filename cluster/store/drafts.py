"""Work in progress that holds strips, and so must not outlast the process that began it."""

import fcntl
import os
import shutil
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

#: A pattern for `glob`, which no name that a user gives should fit.
RANDOM_NAME = "[0-9a-f]" * 32

_FOLDER = ".restoring-{}"


@contextmanager
def removed_in_the_end(path: Path) -> Iterator[Path]:
    """A shell removes it when its input closes, which happens even if we are killed."""
    command = ["/bin/sh", "-c", 'read _; rm -rf -- "$0"', str(path)]
    environment = {"PATH": os.environ.get("PATH") or os.defpath}
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment, start_new_session=True):
        yield path


@contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """It is locked while it is in use, which tells it from one that a power cut has left."""
    parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with removed_in_the_end(parent / _FOLDER.format(uuid.uuid4().hex)) as folder:
        folder.mkdir(mode=0o700)
        with _locked(folder):
            yield folder


def remove_abandoned_folders(parent: Path) -> None:
    with suppress(OSError):
        for folder in parent.glob(_FOLDER.format(RANDOM_NAME)):
            # An empty one may be about to be locked.
            if any(folder.iterdir()):
                with suppress(BlockingIOError), _locked(folder):
                    shutil.rmtree(folder)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
