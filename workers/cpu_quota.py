"""The share of the processor that Linux's control groups leave to this process.

A container's quota is at the top of the tree of groups that it sees. That of a systemd unit
(`CPUQuota=`) is on the process's own group, and that of a slice on one in between.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_MEMBERSHIPS, _TREE = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def quotas_in_cores() -> Iterator[int]:
    """Each quota that binds this process, rounded up to whole cores."""
    for files in _quota_files():
        # Most groups have no such files, or say "max" or -1 for no quota.
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join(file.read_text() for file in files).split())
            if quota > 0:
                yield math.ceil(quota / period)


def _quota_files() -> Iterator[list[Path]]:
    """For the process's group and each above it, where its quota and its period are written."""
    lines = _MEMBERSHIPS.read_text().splitlines() if _MEMBERSHIPS.exists() else []
    for _, controllers, name in (line.split(":", 2) for line in lines):
        own = Path(name.lstrip("/"))
        for group in (own, *own.parents):
            # Version 2 has one tree, and names no controller. Version 1 has a tree for each.
            if not controllers:
                yield [_TREE / group / "cpu.max"]
            elif "cpu" in controllers.split(","):
                yield [_TREE / "cpu" / group / f"cpu.cfs_{part}_us" for part in ("quota", "period")]
