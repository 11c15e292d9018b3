"""Files that show eyes, name people or hold secrets are their owner's alone."""

import os


def private(path: str, flags: int) -> int:
    """An opener for `open`."""
    return os.open(path, flags, 0o600)
