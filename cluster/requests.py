"""What can be asked of a gallery, in process or through the queue.

A class here is all that a request needs. Its fields are its message, its name is the action in the
audit record, and `carry_out` does the work and declares the answer's type.
"""

import hashlib
import json
import os
import pwd
import socket
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from typing import Any, ClassVar, Generic, Protocol, TypeVar

from cluster import enrolling, searching
from cluster.answers import Checkup, Duplicate, EnrolledImage, Status, WriteStatus
from cluster.control import Control
from cluster.duplicates import STRETCH, Stretch, find_duplicates
from cluster.engine import Engine
from cluster.names import check_name
from cluster.records import MAX_MEASUREMENT, MAX_MEASURES, Receipt, Record
from cluster.store import Writer
from scheduler.options import SearchOptions
from scheduler.results import Found
from workers.errors import InvalidRequest
from workers.reading.limits import MAX_IMAGES
from workers.template import Template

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
    #: A write is carried out once for each id, in the order of the queue, and however late.
    is_write: ClassVar[bool] = False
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
        cls.KINDS[cls.action] = cls

    def __post_init__(self) -> None:
        check_name(self.id, "request id")
        check_name(self.caller, "caller")

    def carry_out(self, engine: Engine, control: Control) -> Answer:
        raise NotImplementedError

    def receipt(self, *content: Any) -> Receipt:
        """`content` is what a write asks for, in a form that JSON can hold."""
        text = json.dumps([self.action, self.caller, content], sort_keys=True)
        return Receipt(self.id, self.caller, self.action, hashlib.sha256(text.encode()).digest())


class Backend(Protocol):
    """Something that answers requests, from any number of threads."""

    def run(self, request: Request[Answer], control: Control | None = None) -> Answer: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class Enrol(Request[tuple[bool | str, ...]]):
    """Add records. The answer says of each whether it was new, or else why it was refused."""

    is_write = True

    records: tuple[Record, ...]
    #: Measurements for the gallery to keep from now on, and their within-person deviations.
    measures: tuple[str, ...] = ()
    noise: tuple[float, ...] = ()
    policy: enrolling.Policy = field(default_factory=enrolling.Policy)

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.records) > MAX_RECORDS:
            raise InvalidRequest(f"a request holds at most {MAX_RECORDS} records")
        if not len(set(self.measures)) == len(self.measures) <= MAX_MEASURES:
            raise InvalidRequest(f"name at most {MAX_MEASURES} measurements, each once")
        for name in self.measures:
            check_name(name, "measurement's name")
        if not all(1 / MAX_MEASUREMENT < deviation < MAX_MEASUREMENT for deviation in self.noise):
            raise InvalidRequest("each noise deviation must be a finite number above 0")

    def carry_out(self, engine: Engine, control: Control) -> tuple[bool | str, ...]:
        pictures = [
            (record.subject, record.template.digest.hex(), record.eye, record.measurements)
            for record in self.records
        ]
        receipt = self.receipt(pictures, self.measures, self.noise)
        change = enrolling.enrolment(self.records, self.measures, self.noise, self.policy)
        return engine.store.write(receipt, change)


@dataclass(frozen=True)
class Delete(Request[tuple[int, ...]]):
    """Remove subjects. The answer says how many templates each had."""

    is_write = True

    subjects: tuple[str, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_subjects(self.subjects)

    def carry_out(self, engine: Engine, control: Control) -> tuple[int, ...]:
        def erase(writer: Writer) -> tuple[list[int], list[str]]:
            found = writer.people_named(self.subjects)
            writer.erase(list({person.id: person for person in found.values()}.values()))
            counts = [len(found[name].captures) if name in found else 0 for name in self.subjects]
            return counts, [found[name].name if name in found else name for name in self.subjects]

        counts = engine.store.write(self.receipt(self.subjects), erase)
        engine.compute.shards.drop_deleted()
        return counts


@dataclass(frozen=True)
class DropMeasure(Request[tuple[()]]):
    """Forget a measurement, and erase its values."""

    is_write = True

    name: str

    def carry_out(self, engine: Engine, control: Control) -> tuple[()]:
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
        _check_subjects((*self.options.exclude, *(self.options.among or ())))

    def carry_out(self, engine: Engine, control: Control) -> Found:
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

    def carry_out(self, engine: Engine, control: Control) -> tuple[EnrolledImage, ...]:
        with engine.store.snapshot() as moment:
            person = moment.people_named([self.subject]).get(self.subject)
            captures = person.captures if person else ()
            strips = moment.strips([capture.record for capture in captures], moment.state().newest)
        engine.store.note(self.receipt(), [person.name if person else self.subject])
        return tuple(
            EnrolledImage(
                capture.eye,
                Template(strips[capture.record].tobytes(), capture.digest, capture.problems),
                capture.number,
                datetime.fromtimestamp(capture.time, UTC).isoformat() if capture.time else None,
                capture.source,
            )
            for capture in captures
        )


@dataclass(frozen=True)
class Lookup(Request[WriteStatus]):
    """Whether a subject is enrolled, and what became of the write with this request id."""

    subject: str
    write: str

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_subjects((self.subject, self.write))

    def carry_out(self, engine: Engine, control: Control) -> WriteStatus:
        with engine.store.snapshot() as moment:
            enrolled, answer = moment.ids_of([self.subject]), moment.answer_to(self.write)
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

    def carry_out(self, engine: Engine, control: Control) -> tuple[Duplicate, ...]:
        pairs = find_duplicates(engine, self.stretch, control)
        if pairs or not self.stretch.after:
            engine.store.note(self.receipt(), [name for pair in pairs for name in pair.subjects])
        return pairs


@dataclass(frozen=True)
class Check(Request[Checkup]):
    """Verify every record and, with `repair`, remove those that are damaged."""

    repair: bool = False

    def carry_out(self, engine: Engine, control: Control) -> Checkup:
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

    def carry_out(self, engine: Engine, control: Control) -> Status:
        state = engine.store.state()
        return Status(
            state.people,
            state.templates,
            state.measures.names,
            state.measures.model.noise,
            engine.compute.shards.count,
            state.format,
            state.newest,
            engine.compute.describe(state),
        )


def _check_subjects(subjects: tuple[str, ...]) -> None:
    if len(subjects) > MAX_NAMED:
        raise InvalidRequest(f"a request names at most {MAX_NAMED:,} subjects")
    for subject in subjects:
        check_name(subject)
