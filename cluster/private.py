"""Files and folders that show eyes, name people or hold secrets are their owner's alone."""

import os
from pathlib import Path

from workers.errors import ClusterError


def private(path: str, flags: int) -> int:
    """An opener for `open`."""
    return os.open(path, flags, 0o600)


def state_directory(name: str) -> Path:
    """Where this user keeps the files of a gallery that has no directory."""
    root = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(root) / "irisgrid" / name


def own_folder(parent: Path) -> Path:
    """This user's folder in a place that all may write to, such as /tmp."""
    folder = parent / f"irisgrid-{os.getuid()}"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise ClusterError(f"{folder} must be a directory of yours that no one else can open")
    return folder
