"""irisgrid: whose eye is this?

with irisgrid.open("gallery") as gallery:
    gallery.enroll("ada", "ada.png")
    print(gallery.identify("unknown.png").candidates)
"""

import ast
import importlib
from pathlib import Path
from typing import Any

from irisgrid.shadowing import refuse_shadowed_packages

refuse_shadowed_packages()

# The stub lists the public names. Each loads on first use, so that `irisgrid --help` does not wait
# for numba. The `lazy_loader` package cannot do this for names that live in sibling packages.
_HOMES = {
    name.name: str(line.module)
    for line in ast.parse(Path(__file__).with_suffix(".pyi").read_bytes()).body
    if isinstance(line, ast.ImportFrom)
    for name in line.names
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'irisgrid' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
