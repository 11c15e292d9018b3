"""What can be asked of a gallery, in process or through the queue.

A class here is all that a request needs. Its fields are its message, its name is the action in the
audit record, and `carry_out` does the work and declares the answer's type. The requests of a
registry's daily work are in `cluster.registry`.
"""

import hashlib
import json
import os
import pwd
import socket
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any, ClassVar, Generic, Protocol, TypeVar

from cluster.control import RequestControl
from cluster.engine import Engine
from cluster.model.answers import Checkup, Duplicate, EnrolledImage, Status, WriteStatus
from cluster.model.names import check_name
from cluster.model.records import MAX_MEASUREMENT, MAX_MEASURES, Receipt, Record
from cluster.registry import enrolling
from cluster.registry.erasing import erase
from cluster.search import plan as searching
from cluster.search.duplicates import STRETCH, Stretch, find_duplicates
from cluster.store import Writer
from scheduler.options import SearchOptions
from scheduler.results import Found
from workers.errors import InvalidRequest
from workers.reading.limits import MAX_IMAGES
from workers.template.template import Template

MAX_RECORDS = 256
MAX_NAMED = 10_000

Answer = TypeVar("Answer")


@cache
def this_user() -> str:
    user = str(os.getuid())
    with suppress(KeyError):
        user = pwd.getpwuid(os.getuid()).pw_name
    return f"{user}@{socket.gethostname()}"


@dataclass(frozen=True, kw_only=True)
class Request(Generic[Answer]):
    #: Every kind of request, by its action.
    KINDS: ClassVar[dict[str, type["Request[Any]"]]] = {}
    action: ClassVar[str]
    #: A write is carried out once for each id, and however late.
    is_write: ClassVar[bool] = False
    #: It makes the gallery, if there is none.
    creates: ClassVar[bool] = False
    #: An urgent request is taken when the queue is full, and fails at once when the store does.
    is_urgent: ClassVar[bool] = False
    #: Its answer shows enrolled irises, and so must not lie about uncollected.
    shows_irises: ClassVar[bool] = False

    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    #: Who asks, for the audit record and for a fair share.
    caller: str = field(default_factory=this_user)
    #: The digest of the HTTP token that it came with. A search ends if that is revoked.
    token: bytes | None = None

    def __init_subclass__(cls) -> None:
        cls.action = cls.__name__.lower()
        # A private class holds what several requests share, and is none itself.
        if not cls.action.startswith("_"):
            cls.KINDS[cls.action] = cls

    def __post_init__(self) -> None:
        check_name(self.id, "request id")
        check_name(self.caller, "caller")

    @property
    def keeps_order(self) -> bool:
        """Writes go in the order of the queue. One that scans first would hold up the others."""
        return self.is_write

    def carry_out(self, engine: Engine, control: RequestControl) -> Answer:
        raise NotImplementedError

    def receipt(self, *content: Any) -> Receipt:
        """`content` is what a write asks for, in a form that JSON can hold."""
        text = json.dumps([self.action, self.caller, content], sort_keys=True)
        return Receipt(self.id, self.caller, self.action, hashlib.sha256(text.encode()).digest())


class Backend(Protocol):
    """Something that answers requests, from any number of threads."""

    def run(self, request: Request[Answer], control: RequestControl | None = None) -> Answer: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class Enrol(Request[tuple[bool | str, ...]]):
    """Add records. The answer says of each whether it was new, or else why it was refused."""

    is_write = creates = True

    records: tuple[Record, ...]
    #: Measurements for the gallery to keep from now on, and their within-person deviations.
    measures: tuple[str, ...] = ()
    noise: tuple[float, ...] = ()
    policy: enrolling.EnrolPolicy = field(default_factory=enrolling.EnrolPolicy)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_enrolment(self.records, self.measures, self.noise)

    def carry_out(self, engine: Engine, control: RequestControl) -> tuple[bool | str, ...]:
        receipt = self.receipt(contents_of(self.records), self.measures, self.noise)
        change = enrolling.enrolment(self.records, self.measures, self.noise, self.policy)
        return tuple(
            enrolling.refusal(record, outcome) if isinstance(outcome, str) else outcome
            for record, outcome in zip(
                self.records, engine.store.write(receipt, change), strict=True
            )
        )


@dataclass(frozen=True)
class Delete(Request[tuple[int, ...]]):
    """Remove subjects, or waiting applicants. The answer says how many templates each had."""

    is_write = True

    subjects: tuple[str, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        check_subjects(self.subjects)

    def carry_out(self, engine: Engine, control: RequestControl) -> tuple[int, ...]:
        counts = engine.store.write(
            self.receipt(self.subjects), lambda writer: erase(writer, self.subjects, self.caller)
        )
        engine.compute.shards.drop_deleted()
        return counts


@dataclass(frozen=True)
class DropMeasure(Request[tuple[()]]):
    """Forget a measurement, and erase its values."""

    is_write = True

    name: str

    def carry_out(self, engine: Engine, control: RequestControl) -> tuple[()]:
        def drop(writer: Writer) -> tuple[list[Any], list[str]]:
            writer.drop_measure(self.name)
            return [], []

        engine.store.write(self.receipt(self.name), drop)
        return ()


@dataclass(frozen=True)
class Identify(Request[Found]):
    templates: tuple[Template, ...]
    measurements: dict[str, float] = field(default_factory=dict)
    options: SearchOptions = field(default_factory=SearchOptions)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < len(self.templates) <= MAX_IMAGES:
            raise InvalidRequest(f"a probe has 1 to {MAX_IMAGES} images")
        check_subjects((*self.options.exclude, *(self.options.among or ())))

    def carry_out(self, engine: Engine, control: RequestControl) -> Found:
        found = searching.identify(engine, self.templates, self.measurements, self.options, control)
        # No answer leaves without its audit entry.
        engine.store.note(self.receipt(), [match.subject for match in found.matches])
        return found


@dataclass(frozen=True)
class Fetch(Request[tuple[EnrolledImage, ...]]):
    """A subject's templates: none if the subject is not enrolled."""

    shows_irises = True

    subject: str

    def __post_init__(self) -> None:
        super().__post_init__()
        check_name(self.subject)

    def carry_out(self, engine: Engine, control: RequestControl) -> tuple[EnrolledImage, ...]:
        with engine.store.snapshot() as moment:
            person = moment.people_named([self.subject]).get(self.subject)
            captures = person.by_number if person else []
            records = moment.records_of(self.subject, captures)
        engine.store.note(self.receipt(), [person.name if person else self.subject])
        return tuple(map(EnrolledImage.of, records, (capture.number for capture in captures)))


@dataclass(frozen=True)
class Lookup(Request[WriteStatus]):
    """Whether a subject is enrolled, and what became of the write with this request id."""

    subject: str
    write: str

    def __post_init__(self) -> None:
        super().__post_init__()
        check_subjects((self.subject, self.write))

    def carry_out(self, engine: Engine, control: RequestControl) -> WriteStatus:
        enrolled, answer = engine.store.ids_of([self.subject]), engine.store.answer_to(self.write)
        return WriteStatus(bool(enrolled), None if answer is None else tuple(answer))


@dataclass(frozen=True)
class Dedupe(Request[tuple[Duplicate, ...]]):
    """Compare the records of one stretch with all earlier ones."""

    stretch: Stretch

    def __post_init__(self) -> None:
        super().__post_init__()
        after, upto, _ = self.stretch
        if not 0 <= after < upto <= min(after + STRETCH, 2**62):
            raise InvalidRequest(f"a stretch has 1 to {STRETCH} records")

    def carry_out(self, engine: Engine, control: RequestControl) -> tuple[Duplicate, ...]:
        pairs = find_duplicates(engine, self.stretch, control)
        if pairs or not self.stretch.after:
            engine.store.note(self.receipt(), [name for pair in pairs for name in pair.subjects])
        return pairs


@dataclass(frozen=True)
class Check(Request[Checkup]):
    """Verify every record and, with `repair`, remove those that are damaged."""

    repair: bool = False

    def carry_out(self, engine: Engine, control: RequestControl) -> Checkup:
        if self.repair:
            # Its own id, since a repair that is repeated must look at the gallery again.
            receipt = Receipt(uuid.uuid4().hex, self.caller, "repair")
            intact, damage = engine.store.repair(receipt, control.report)
        else:
            intact, damage = engine.store.check(control.report)
        return Checkup(intact, tuple(damage), self.repair and bool(damage))


@dataclass(frozen=True)
class Describe(Request[Status]):
    is_urgent = True

    def carry_out(self, engine: Engine, control: RequestControl) -> Status:
        state = engine.store.state()
        return Status(
            state.people,
            state.templates,
            state.measures.names,
            state.measures.model.noise,
            engine.compute.shard_count,
            state.format,
            state.newest,
            engine.compute.describe(state),
        )


def contents_of(records: Sequence[Record]) -> list[Any]:
    """Records as part of a receipt."""
    return [(r.subject, r.template.digest.hex(), r.eye, r.measurements) for r in records]


def check_enrolment(
    records: Sequence[object], measures: Sequence[str], noise: Sequence[float]
) -> None:
    if len(records) > MAX_RECORDS:
        raise InvalidRequest(f"a request holds at most {MAX_RECORDS} records")
    if not len(set(measures)) == len(measures) <= MAX_MEASURES:
        raise InvalidRequest(f"name at most {MAX_MEASURES} measurements, each once")
    for name in measures:
        check_name(name, "measurement's name")
    if not all(1 / MAX_MEASUREMENT < deviation < MAX_MEASUREMENT for deviation in noise):
        raise InvalidRequest("each noise deviation must be a finite number above 0")


def check_subjects(subjects: tuple[str, ...]) -> None:
    if len(subjects) > MAX_NAMED:
        raise InvalidRequest(f"a request names at most {MAX_NAMED:,} subjects")
    for subject in subjects:
        check_name(subject)
