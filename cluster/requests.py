"""What can be asked of a gallery, in process or through the queue, and what it answers."""

import os
import pwd
import socket
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Generic, Literal, Protocol, TypeVar

from scheduler.options import SearchOptions
from scheduler.results import Found
from workers.errors import InvalidRequest
from workers.eyes import Eye
from workers.reading.limits import MAX_IMAGES
from workers.template import Template

MAX_SUBJECT_LENGTH = 256
MAX_MEASURES = 32
MAX_MEASUREMENT = 1e12
MAX_RECORDS = 256
MAX_NAMED = 10_000
#: `dedupe` works through the records this many at a time.
STRETCH = 256

Answer = TypeVar("Answer")


@cache
def this_user() -> str:
    user = str(os.getuid())
    with suppress(KeyError):
        user = pwd.getpwuid(os.getuid()).pw_name
    return f"{user}@{socket.gethostname()}"


def check_subject(subject: str, what: str = "subject") -> None:
    if not (isinstance(subject, str) and subject.strip() and len(subject) <= MAX_SUBJECT_LENGTH):
        raise InvalidRequest(f"a {what} is text of 1 to {MAX_SUBJECT_LENGTH} characters")
    if any(ord(letter) < 32 or 0xD800 <= ord(letter) < 0xE000 for letter in subject):
        raise InvalidRequest(f"the {what} {subject!r} has control characters or invalid Unicode")


def _check_subjects(subjects: tuple[str, ...]) -> None:
    if len(subjects) > MAX_NAMED:
        raise InvalidRequest(f"a request names at most {MAX_NAMED:,} subjects")
    for subject in subjects:
        check_subject(subject)


def _check_measurements(measurements: dict[str, float]) -> None:
    for name, value in measurements.items():
        check_subject(name, "measurement's name")
        if abs(value) > MAX_MEASUREMENT:
            raise InvalidRequest(f"{name} is {value:g}; the limit is {MAX_MEASUREMENT:g}")


@dataclass(frozen=True)
class Record:
    subject: str
    template: Template
    eye: Eye | None = None
    measurements: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_subject(self.subject)
        _check_measurements(self.measurements)
        if self.eye not in ("left", "right", None):
            raise InvalidRequest(f"the eye is {self.eye!r}, and must be 'left', 'right' or None")


@dataclass(frozen=True)
class ShardStatus:
    #: The address of its node, or None while it does not answer.
    node: str | None
    templates: int
    #: How many enrolled or deleted records it has yet to catch up with. A search waits for them.
    lag: int


@dataclass(frozen=True)
class ClusterStatus:
    nodes: tuple[str, ...]
    schedulers: int
    shards: tuple[ShardStatus, ...]
    #: Requests accepted and not yet answered.
    queue_depth: int
    dead_letters: int


@dataclass(frozen=True)
class Status:
    subjects: int
    templates: int
    measures: tuple[str, ...]
    noise: tuple[float, ...]
    shards: int
    format: int
    #: The number of the latest record enrolled or deleted.
    newest: int
    cluster: ClusterStatus | None = None


@dataclass(frozen=True)
class Duplicate:
    """Two subjects who are one person, and the score of their best pair of templates."""

    subjects: tuple[str, str]
    score: float


@dataclass(frozen=True)
class Held:
    eye: Eye | None
    template: Template


@dataclass(frozen=True, kw_only=True)
class Request(Generic[Answer]):
    #: A write is carried out once for each id, however often it is delivered.
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    #: Who asks, for the audit record.
    caller: str = field(default_factory=this_user)

    @property
    def action(self) -> str:
        return type(self).__name__.lower()

    def __post_init__(self) -> None:
        check_subject(self.id, "request id")
        check_subject(self.caller, "caller")


@dataclass(frozen=True)
class Enrol(Request[tuple[bool, ...]]):
    """Add records. The answer says of each whether it was new."""

    records: tuple[Record, ...]
    #: Measurements for the gallery to keep from now on, and their within-person deviations.
    measures: tuple[str, ...] = ()
    noise: tuple[float, ...] = ()
    #: Add nothing to a subject who was enrolled by an earlier request.
    only_new: bool = False
    kind: Literal["enrol"] = "enrol"

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.records) > MAX_RECORDS:
            raise InvalidRequest(f"a request holds at most {MAX_RECORDS} records")
        if not len(set(self.measures)) == len(self.measures) <= MAX_MEASURES:
            raise InvalidRequest(f"name at most {MAX_MEASURES} measurements, each once")
        if not all(1 / MAX_MEASUREMENT < deviation < MAX_MEASUREMENT for deviation in self.noise):
            raise InvalidRequest("each noise deviation must be a finite number above 0")


@dataclass(frozen=True)
class Identify(Request[Found]):
    templates: tuple[Template, ...]
    measurements: dict[str, float] = field(default_factory=dict)
    options: SearchOptions = field(default_factory=SearchOptions)
    kind: Literal["identify"] = "identify"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < len(self.templates) <= MAX_IMAGES:
            raise InvalidRequest(f"a probe has 1 to {MAX_IMAGES} images")
        _check_subjects((*self.options.exclude, *(self.options.among or ())))


@dataclass(frozen=True)
class Delete(Request[tuple[int, ...]]):
    """Remove subjects. The answer says how many templates each had."""

    subjects: tuple[str, ...]
    kind: Literal["delete"] = "delete"

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_subjects(self.subjects)


@dataclass(frozen=True)
class Fetch(Request[tuple[Held, ...]]):
    """A subject's templates: none if the subject is not enrolled."""

    subject: str
    kind: Literal["fetch"] = "fetch"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_subject(self.subject)


@dataclass(frozen=True)
class Known:
    enrolled: tuple[str, ...]
    #: The write's answer, if it has been carried out.
    answer: tuple[int, ...] | None


@dataclass(frozen=True)
class Lookup(Request[Known]):
    """Which of these subjects are enrolled, and what became of the write with this request id."""

    subjects: tuple[str, ...]
    write: str | None = None
    kind: Literal["lookup"] = "lookup"

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_subjects((*self.subjects, *filter(None, [self.write])))


@dataclass(frozen=True)
class Dedupe(Request[tuple[Duplicate, ...]]):
    """Compare the records numbered above `after` and up to `upto` with all earlier ones."""

    after: int
    upto: int
    threshold: float
    kind: Literal["dedupe"] = "dedupe"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.after < self.upto <= min(self.after + STRETCH, 2**62):
            raise InvalidRequest(f"a stretch has 1 to {STRETCH} records")


@dataclass(frozen=True)
class Describe(Request[Status]):
    kind: Literal["describe"] = "describe"


class Backend(Protocol):
    """Something that answers requests, from any number of threads."""

    def run(self, request: Request[Answer]) -> Answer: ...

    def close(self) -> None: ...
