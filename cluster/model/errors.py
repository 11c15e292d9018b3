"""The errors of a registry's work. All the others are in `workers.errors`."""

from workers.errors import InvalidRequest


class UnknownCase(InvalidRequest):
    """No case has the number that the request depends on."""


class AlreadySettled(InvalidRequest):
    """The case has been settled in another way."""
