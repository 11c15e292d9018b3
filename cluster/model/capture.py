"""A capture: one picture of one eye, as it is given, on its way in, and as it is kept."""

import time
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Annotated, Literal, NamedTuple

import numpy as np

from cluster.model.checked import at_most, each, numbering, such_that
from cluster.model.names import as_label, check_name
from scheduler.rule import Captured
from workers.arrays import Bytes
from workers.errors import InvalidRequest
from workers.label import Eye
from workers.pose import Pose
from workers.ranking.sketch import make_sketch
from workers.strip import SHAPE
from workers.template.reach import reach_of
from workers.template.template import DIGEST_BYTES, Template

MAX_MEASURES = 32
MAX_MEASUREMENT = 1e12
#: Of one subject, and in one request.
MAX_CAPTURES, MAX_RECORDS = 1000, 256

#: Why a capture is under its subject's name:
#: - `confirmed`: it matches one of their eyes, or was the first of it;
#: - `forced`: someone has said so, against the evidence or without any;
#: - `unconfirmed`: it came in bulk, and is too poor to tell;
#: - `stray`: it plainly is not their eye as labelled, but an earlier release enrolled it.
#: All are searched for duplicates. Only the first two can show that someone is the subject.
Standing = Literal["confirmed", "forced", "unconfirmed", "stray"]
TRUSTED: tuple[Standing, ...] = ("confirmed", "forced")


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
    standing: Standing = "confirmed"


class Origin(NamedTuple):
    """Whose a capture was before a merge, so that the merge can be undone."""

    person: int
    #: Its number there. None if it came later, to an eye that the merge had brought.
    number: int | None
    #: Both people had this very picture, so both are to have it again.
    is_shared: bool = False


@dataclass(frozen=True)
class NewCapture:
    """A record with what is derived from its strip, ready to be stored."""

    record: Record
    sketch: bytes
    quality: int
    time: int | None
    standing: Standing = "confirmed"
    #: These are as in `StoredCapture`. Without a number, it takes its person's next.
    number: int | None = None
    eye_number: int | None = None
    is_deferred: bool = False
    origins: tuple[Origin, ...] = ()

    @classmethod
    def of(cls, record: Record) -> "NewCapture":
        return cls.moved(DatedRecord(record, int(time.time())))

    @classmethod
    def moved(cls, dated: DatedRecord) -> "NewCapture":
        template = dated.record.template
        sketch, quality = make_sketch(template.strip), int(reach_of(template))
        return cls(dated.record, sketch, quality, dated.time, dated.standing)

    @property
    def dated(self) -> DatedRecord:
        return DatedRecord(self.record, self.time, self.standing)

    @property
    def captured(self) -> Captured:
        return Captured(*self.record.template.posed, self.record.eye, self.quality)

    @property
    def digest(self) -> bytes:
        return self.record.template.digest


class StoredCapture(NamedTuple):
    """All that is kept of an enrolled image, but for its strip."""

    #: Its place among all the gallery's changes. Searches know it by this.
    record: int
    person: int
    #: Its place among its person's captures, from 1.
    number: int
    #: Its label, which may be missing or wrong.
    eye: Eye | None
    #: Which of its person's eyes it belongs to, 1 or 2. None unless it is trusted.
    eye_number: int | None
    standing: Standing
    #: Whether its check for duplicates was left to `dedupe`.
    is_deferred: bool
    #: When it was enrolled, in seconds since 1970, if that is known.
    time: int | None
    #: Its reach: measured if it came to another take of its eye, and else predicted.
    quality: int
    #: These two are its template's.
    pose: Pose
    clarity: float
    problems: tuple[str, ...]
    digest: bytes
    source: str
    #: The merges that it has come through, earliest first.
    origins: tuple[Origin, ...]
    #: In the gallery's order, NaN where missing. Those added to the gallery later are left out.
    measurements: tuple[float, ...]

    def template(self, strip: Bytes) -> Template:
        pixels, pose = strip.tobytes(), self.pose
        return Template(pixels, self.digest, self.problems, pose=pose, clarity=self.clarity)


@cache
def compile_kernels() -> None:
    """Compiling them can take longer than PostgreSQL lets a write stand idle."""
    noise = np.random.default_rng(0).bytes(SHAPE[0] * SHAPE[1])
    NewCapture.of(Record("noise", Template(noise, noise[:DIGEST_BYTES])))


def _are_few_and_distinct(names: tuple[str, ...]) -> bool:
    return len(set(names)) == len(names) <= MAX_MEASURES


def _is_deviation(value: float) -> bool:
    return 1 / MAX_MEASUREMENT < value < MAX_MEASUREMENT


CaptureNumber = Annotated[int, numbering("a capture")]
Records = Annotated[tuple[Record, ...], at_most(MAX_RECORDS, "records")]
#: Measurements for a gallery to keep from now on, and their within-person deviations.
Measures = Annotated[
    tuple[str, ...],
    such_that(_are_few_and_distinct, f"name at most {MAX_MEASURES} measurements, each once"),
    each(partial(check_name, what="measurement's name")),
]
Noise = Annotated[
    tuple[float, ...],
    each(such_that(_is_deviation, "each noise deviation must be a finite number above 0")),
]
