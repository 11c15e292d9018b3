"""Opening a user's file. Every reader does it here.

When a process closes any descriptor of a file, POSIX drops all of its locks on that file. SQLite
would then go on without them, and two writers would ruin the gallery. So no reader may open a
gallery's files, even to look at their first bytes.
"""

import io
import os
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import psutil

from workers.errors import UnreadableInput

#: A gallery's database. The names of its log and that log's index begin with this too.
GALLERY_FILE = "gallery.sqlite"
HEAD_BYTES = 4096


def open_input(path: Path) -> BinaryIO:
    if is_gallery_file(path):
        raise UnreadableInput(f"{path} is part of a gallery, and no input")
    return path.open("rb")


def head_of(path: Path) -> bytes:
    """Enough to tell what kind a file is. It is empty unless that is a readable input."""
    with suppress(OSError, ValueError, UnreadableInput):
        if path.is_file():
            with open_input(path) as file:
                return file.read(HEAD_BYTES)
    return b""


def read_text(path: Path) -> str:
    """UTF-8, with or without a byte-order mark."""
    with io.TextIOWrapper(open_input(path), "utf-8-sig") as file:
        return file.read()


def is_gallery_file(path: Path) -> bool:
    """By its name, by where it leads, or as another hard link to a gallery that is open."""
    if _has_gallery_name(os.path.realpath(path) if path.is_symlink() else path):
        return True
    if path.stat().st_nlink == 1:
        return False
    held = (file.path for file in psutil.Process().open_files())
    return any(_has_gallery_name(other) and path.samefile(other) for other in held)


def _has_gallery_name(path: str | Path) -> bool:
    return Path(path).name.partition("-")[0] == GALLERY_FILE
