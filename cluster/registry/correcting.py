"""Corrections to one subject's record, and erasure that takes the name along.

Shards know a record by its number, and never see it change. So a correction erases the record, and
adds it again under a new number, in one write.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from cluster.control import RequestControl
from cluster.engine import Engine
from cluster.model.eyes import LabelledStrip, SubjectsEyes, labelled_strips
from cluster.model.names import ERASED, check_name
from cluster.model.records import Person, Record, StoredCapture
from cluster.registry.answers import Forgotten, SubjectRecord
from cluster.registry.browsing import record_of
from cluster.registry.erasing import erase, forget
from cluster.registry.eyes import labelled_strip
from cluster.registry.people import person_named
from cluster.requests import Request, check_subjects
from cluster.store import NewCapture, Writer
from workers.errors import InvalidRequest
from workers.eyes import Eye
from workers.template.template import Template

#: Other writes wait while each name's cases and audit entries are rewritten.
MAX_FORGOTTEN = 100

#: The captures to erase, and those to add.
Exchange = tuple[Sequence[StoredCapture], Sequence[NewCapture]]


@dataclass(frozen=True)
class _Correction(Request[SubjectRecord]):
    """The answer is the subject's record afterwards."""

    is_write = True

    subject: str

    def __post_init__(self) -> None:
        super().__post_init__()
        check_name(self.subject)

    def content(self) -> list[Any]:
        """What is asked for, for the receipt."""
        raise NotImplementedError

    def exchange(self, writer: Writer, person: Person) -> Exchange:
        raise NotImplementedError

    def carry_out(self, engine: Engine, control: RequestControl) -> SubjectRecord:
        def change(writer: Writer) -> tuple[list[Any], list[str]]:
            person = person_named(writer, self.subject)
            erased, added = self.exchange(writer, person)
            writer.erase_captures(person, erased)
            writer.add([(person.name, capture) for capture in added])
            return [], [person.name]

        NewCapture.compile()
        engine.store.write(self.receipt(self.subject, self.content()), change)
        engine.compute.shards.drop_deleted()
        with engine.store.snapshot() as moment:
            return record_of(moment, self.subject)


@dataclass(frozen=True)
class DeleteCapture(_Correction):
    capture: int

    def content(self) -> list[Any]:
        return [self.capture]

    def exchange(self, writer: Writer, person: Person) -> Exchange:
        capture = _numbered(person, self.capture)
        if len(person.captures) == 1:
            raise InvalidRequest(
                f"this is the only capture of {person.name!r}: replace it, or delete the subject"
            )
        return [capture], []


@dataclass(frozen=True)
class ReplaceCapture(_Correction):
    """The new capture takes the next number, and the old one's measurements."""

    capture: int
    template: Template
    #: None keeps the old one's label.
    eye: Eye | None = None
    source: str = ""
    force: bool = False

    def content(self) -> list[Any]:
        return [self.capture, self.template.digest.hex(), self.eye, self.force]

    def exchange(self, writer: Writer, person: Person) -> Exchange:
        old = _numbered(person, self.capture)
        others = [capture for capture in person.captures if capture.number != old.number]
        if twin := next((c for c in others if c.digest == self.template.digest), None):
            raise InvalidRequest(f"this picture is enrolled already, as capture {twin.number}")
        measurements, eye = writer.after.measures.of(old), self.eye or old.eye
        new = NewCapture.of(Record(person.name, self.template, eye, measurements, self.source))
        if not self.force:
            # Under one label, the check for two eyes asks whether the two show the same one.
            (before,), after = (
                labelled_strips(writer, [old], writer.after.newest),
                labelled_strip(new),
            )
            if SubjectsEyes([before._replace(eye="left")]).objection_to(after._replace(eye="left")):
                raise _refused(f"this image does not show the eye of capture {old.number}")
            _require_fit([after], labelled_strips(writer, others, writer.after.newest))
        return [old], [new]


@dataclass(frozen=True)
class Relabel(_Correction):
    """Give some captures other labels. Two that were swapped are put right together."""

    #: Each capture's number, and its new label.
    labels: tuple[tuple[int, Eye | None], ...]
    force: bool = False

    def content(self) -> list[Any]:
        return [self.labels, self.force]

    def exchange(self, writer: Writer, person: Person) -> Exchange:
        labels = {n: eye for n, eye in self.labels if _numbered(person, n).eye != eye}
        old = [capture for capture in person.captures if capture.number in labels]
        new = [_amended(writer, person, c, eye=labels[c.number]) for c in old]
        if not self.force:
            others = [capture for capture in person.captures if capture.number not in labels]
            labelled = [labelled_strip(capture) for capture in new if capture.record.eye]
            _require_fit(labelled, labelled_strips(writer, others, writer.after.newest))
        return old, new


@dataclass(frozen=True)
class Remeasure(_Correction):
    """Set measurements on all of a subject's captures. None erases one."""

    measurements: dict[str, float | None]

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(value is None or math.isfinite(value) for value in self.measurements.values()):
            raise InvalidRequest("a measurement must be a finite number")

    def content(self) -> list[Any]:
        return [self.measurements]

    def exchange(self, writer: Writer, person: Person) -> Exchange:
        (measures := writer.after.measures).require(self.measurements)
        old, new = [], []
        for capture in person.captures:
            values = {**measures.of(capture), **self.measurements}
            known = {name: value for name, value in values.items() if value is not None}
            if known != measures.of(capture):
                old.append(capture)
                new.append(_amended(writer, person, capture, measurements=known))
        return old, new


@dataclass(frozen=True)
class Forget(Request[tuple[Forgotten, ...]]):
    """Erase subjects, if that is still to do, and take their names out of all records."""

    is_write = True

    subjects: tuple[str, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        check_subjects(self.subjects)
        if len(self.subjects) > MAX_FORGOTTEN:
            raise InvalidRequest(f"at most {MAX_FORGOTTEN} names are forgotten at once")

    def carry_out(self, engine: Engine, control: RequestControl) -> tuple[Forgotten, ...]:
        def change(writer: Writer) -> tuple[list[Any], list[str]]:
            counts, names = erase(writer, self.subjects, self.caller)
            entries = [forget(writer, name) for name in names]
            return list(zip(counts, entries, strict=True)), [ERASED]

        counts = engine.store.write(self.receipt(self.subjects), change)
        engine.compute.shards.drop_deleted()
        return tuple(Forgotten(name, *own) for name, own in zip(self.subjects, counts, strict=True))


def _numbered(person: Person, number: int) -> StoredCapture:
    for capture in person.captures:
        if capture.number == number:
            return capture
    held = ", ".join(str(capture.number) for capture in person.by_number)
    raise InvalidRequest(f"{person.name!r} has no capture {number}, but only {held}")


def _amended(writer: Writer, person: Person, capture: StoredCapture, **changes: Any) -> NewCapture:
    (dated,) = writer.records_of(person.name, [capture])
    return NewCapture.moved(replace(dated, record=replace(dated.record, **changes)), capture.number)


def _require_fit(images: Sequence[LabelledStrip], enrolled: Sequence[LabelledStrip]) -> None:
    eyes = SubjectsEyes(enrolled)
    for image in images:
        if objection := eyes.objection_to(image):
            raise _refused(objection)
        eyes.add(image)


def _refused(objection: str) -> InvalidRequest:
    return InvalidRequest(f"{objection}. Check the capture and its label, or force the correction")
