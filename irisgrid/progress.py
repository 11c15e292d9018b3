"""How long loops show their progress."""

import random
from collections.abc import Callable, Iterable, Sequence
from typing import Any

#: Wraps a long loop: the items, their number and a label.
Progress = Callable[[Iterable[Any], int, str], Iterable[Any]]


def silently(items: Iterable[Any], total: int, label: str) -> Iterable[Any]:
    return items


def in_mixed_order(steps: Sequence[int]) -> list[int]:
    """Steps that take longer and longer, mixed so that the time left can be told."""
    return random.Random(0).sample(steps, len(steps))
