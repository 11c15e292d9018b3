"""What can be asked of a gallery, in process or through the queue, and what it answers."""

import uuid
from dataclasses import dataclass, field
from typing import Generic, Literal, Protocol, TypeVar

from scheduler.options import SearchOptions
from scheduler.results import Eye, Found
from workers.errors import InvalidRequest
from workers.template import Template

MAX_SUBJECT_LENGTH = 256
MAX_MEASURES = 32
MAX_MEASUREMENT = 1e12
MAX_PROBE_IMAGES = 32
MAX_RECORDS = 256

Answer = TypeVar("Answer")


def check_subject(subject: str) -> None:
    if not (isinstance(subject, str) and subject.strip() and len(subject) <= MAX_SUBJECT_LENGTH):
        raise InvalidRequest(f"a subject's name is text of 1 to {MAX_SUBJECT_LENGTH} characters")
    if any(ord(letter) < 32 or 0xD800 <= ord(letter) < 0xE000 for letter in subject):
        raise InvalidRequest(f"the subject {subject!r} has control characters or invalid Unicode")


def _check_measurements(measurements: dict[str, float]) -> None:
    for name, value in measurements.items():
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
class Status:
    subjects: int
    templates: int
    measures: tuple[str, ...]
    noise: tuple[float, ...]
    shards: int
    format: int


@dataclass(frozen=True, kw_only=True)
class Request(Generic[Answer]):
    #: A write is carried out once for each id, however often it is delivered.
    id: str = field(default_factory=lambda: uuid.uuid4().hex)


@dataclass(frozen=True)
class Enrol(Request[tuple[bool, ...]]):
    """Add records. The answer says of each whether it was new."""

    records: tuple[Record, ...]
    #: Measurements for the gallery to keep from now on, and their within-person deviations.
    measures: tuple[str, ...] = ()
    noise: tuple[float, ...] = ()
    kind: Literal["enrol"] = "enrol"

    def __post_init__(self) -> None:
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
        if not 0 < len(self.templates) <= MAX_PROBE_IMAGES:
            raise InvalidRequest(f"a probe has 1 to {MAX_PROBE_IMAGES} images")
        for subject in self.options.exclude:
            check_subject(subject)


@dataclass(frozen=True)
class Delete(Request[tuple[int, ...]]):
    """Remove subjects. The answer says how many templates each had."""

    subjects: tuple[str, ...]
    kind: Literal["delete"] = "delete"

    def __post_init__(self) -> None:
        for subject in self.subjects:
            check_subject(subject)


@dataclass(frozen=True)
class Describe(Request[Status]):
    kind: Literal["describe"] = "describe"


class Backend(Protocol):
    """Something that answers requests, from any number of threads."""

    def run(self, request: Request[Answer]) -> Answer: ...

    def close(self) -> None: ...
