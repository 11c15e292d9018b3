"""Limits that a field declares in its type, and that hold however the object is made.

Pydantic passes over them when it decodes a message. It is not used to enforce them, since importing
it would add a tenth of a second to every command.
"""

from collections.abc import Callable, Hashable, Sized
from functools import cache
from typing import Annotated, Any, cast, get_args, get_origin, get_type_hints

from workers.errors import InvalidRequest

#: It raises InvalidRequest for a bad value.
FieldCheck = Callable[[Any], None]


class Checked:
    """A base for dataclasses. It runs each `Annotated[type, check]`, unless the value is None."""

    def __post_init__(self) -> None:
        for field, check in _checks(cast(Hashable, type(self))):
            if (value := getattr(self, field)) is not None:
                check(value)


def such_that(holds: Callable[[Any], object], complaint: str) -> FieldCheck:
    def check(value: Any) -> None:
        if not holds(value):
            raise InvalidRequest(complaint)

    return check


def at_most(count: int, what: str) -> FieldCheck:
    def fits(items: Sized) -> bool:
        return len(items) <= count

    return such_that(fits, f"a request holds at most {count:,} {what}")


def each(check: FieldCheck) -> FieldCheck:
    def check_all(items: Any) -> None:
        for item in items:
            check(item)

    return check_all


def numbering(what: str, limit: int = 2**31) -> FieldCheck:
    """Every database can compare with such a number."""

    def check(number: Any) -> None:
        if not (isinstance(number, int) and 0 <= number < limit):
            raise InvalidRequest(f"{number!r:.30} is not the number of {what}")

    return check


def rate(what: str, example: str) -> FieldCheck:
    return such_that(lambda r: 0 < r < 1, f"the {what} must lie between 0 and 1, such as {example}")


@cache
def _checks(kind: Any) -> list[tuple[str, FieldCheck]]:
    return [
        (field, check)
        for field, hint in get_type_hints(kind, include_extras=True).items()
        # The annotation may be one side of `... | None`.
        for side in ((hint,) if get_origin(hint) is Annotated else get_args(hint))
        if get_origin(side) is Annotated
        for check in side.__metadata__
    ]
