"""Which eye an image shows."""

from typing import Literal

Eye = Literal["left", "right"]
#: The ways to write it, in lower case.
EYES: dict[str, Eye] = {"l": "left", "left": "left", "r": "right", "right": "right"}


def are_opposite(a: Eye | None, b: Eye | None) -> bool:
    return {a, b} == {"left", "right"}
