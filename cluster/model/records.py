"""What goes into a gallery, and what the store gives back."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cluster.model.names import as_label, check_name
from workers.arrays import Bytes, Floats, Integers
from workers.errors import InvalidRequest
from workers.eyes import Eye
from workers.template.template import Template

MAX_MEASURES = 32
MAX_MEASUREMENT = 1e12
MAX_CAPTURES = 1000
#: A person's id decides their bucket, and a shard holds a range of buckets.
BUCKETS = 4096
_FIBONACCI = 0x9E3779B97F4A7C15


@dataclass(frozen=True)
class Record:
    """One image to enrol."""

    subject: str
    template: Template
    eye: Eye | None = None
    measurements: dict[str, float] = field(default_factory=dict)
    #: Where it came from, such as a file's name.
    source: str = ""

    def __post_init__(self) -> None:
        check_name(self.subject)
        object.__setattr__(self, "source", as_label(self.source))
        for name, value in self.measurements.items():
            check_name(name, "measurement's name")
            if abs(value) > MAX_MEASUREMENT:
                raise InvalidRequest(f"{name} is {value:g}; the limit is {MAX_MEASUREMENT:g}")
        if self.eye not in ("left", "right", None):
            raise InvalidRequest(f"the eye is {self.eye!r}, and must be 'left', 'right' or None")


@dataclass(frozen=True)
class DatedRecord:
    """A capture on its way from one place to another, which keeps the time of its enrolment."""

    record: Record
    #: In seconds since 1970, if that is known.
    time: int | None


class StoredCapture(NamedTuple):
    """All that is kept of an enrolled image, but for its strip."""

    #: Its place among all the gallery's changes. Searches know it by this.
    record: int
    person: int
    #: Its place among its person's captures, from 1. No number is given twice.
    number: int
    eye: Eye | None
    digest: bytes
    #: When it was enrolled, in seconds since 1970, if that is known.
    time: int | None
    source: str
    #: The score that a good mate can be expected to reach.
    quality: int
    problems: tuple[str, ...]
    #: In the gallery's order, NaN where missing. Those added to the gallery later are left out.
    measurements: tuple[float, ...]


class Person(NamedTuple):
    #: It never changes, whatever becomes of the name.
    id: int
    name: str
    #: The number of the latest capture, whether or not it is still there.
    last_capture: int
    captures: tuple[StoredCapture, ...]

    @property
    def by_number(self) -> list[StoredCapture]:
        """The captures as users know them. A correction moves one to the end of `captures`."""
        return sorted(self.captures, key=lambda capture: capture.number)


class Entries(NamedTuple):
    """What a shard holds of some records, a row each."""

    records: Integers
    people: Integers
    measurements: Floats
    sketches: Bytes


class Tally(NamedTuple):
    """How many records some buckets hold, and the sum of their numbers."""

    records: int
    total: int


@dataclass(frozen=True)
class Receipt:
    """What the store notes of a request."""

    request: str
    caller: str
    action: str
    #: A digest of what a write asks for, by which a repeat is told from another use of its id.
    fingerprint: bytes = b""


@dataclass(frozen=True)
class Damage:
    """Something in the store that is not as it was written. Whatever is unknown of it is None."""

    problem: str
    record: int | None = None
    subject: str | None = None
    capture: int | None = None


def bucket_of(person: int) -> int:
    """Fibonacci hashing, which spreads consecutive ids evenly."""
    return (person * _FIBONACCI % 2**64) * BUCKETS >> 64


def buckets_of(people: Integers) -> Integers:
    """`bucket_of` for many."""
    return (people.astype(np.uint64) * _FIBONACCI // (2**64 // BUCKETS)).astype(np.int64)
