"""irisgrid installs three packages with common names, which a user's own modules could hide."""

import importlib.util
from pathlib import Path

PACKAGES = ("cluster", "scheduler", "workers")


def refuse_shadowed_packages() -> None:
    root = Path(__file__).resolve().parent.parent
    for name in PACKAGES:
        spec = importlib.util.find_spec(name)
        if spec and spec.origin and Path(spec.origin).resolve().parent != root / name:
            raise ImportError(
                f"{spec.origin} shadows irisgrid's own package {name!r}: rename it, or run "
                "Python from another directory"
            )
