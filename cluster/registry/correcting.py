"""Corrections to one subject's record. Each is one write, so a search finds them throughout."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, Any

from cluster.gate.admission import Terms, recalled
from cluster.gate.bearers import bearer_of, names_of, subject_named
from cluster.gate.gate import Gate
from cluster.gate.traces import without_names
from cluster.model.answers import SubjectRecord
from cluster.model.capture import CaptureNumber, NewCapture, Record, compile_kernels
from cluster.model.checked import such_that
from cluster.model.event import Account, Words, say
from cluster.model.names import Name, canonical
from cluster.model.person import Person
from cluster.registry.browsing import record_of
from cluster.request import Write
from cluster.store import Reader
from workers.errors import InvalidRequest
from workers.label import Eye
from workers.template.template import Template

_REMEDY = "Check the capture and its label, or force the correction"
_are_finite = such_that(
    lambda values: all(value is None or math.isfinite(value) for value in values.values()),
    "a measurement must be a finite number",
)


@dataclass(frozen=True)
class _Correction(Write[SubjectRecord, None]):
    """The answer is the subject's record afterwards."""

    subject: Name

    def correct(self, gate: Gate, person: Person) -> None:
        raise NotImplementedError

    def prepare(self) -> None:
        compile_kernels()

    def change(self, gate: Gate) -> None:
        self.correct(gate, subject_named(gate.moment, self.subject))

    def answer(self, moment: Reader, memo: None) -> SubjectRecord:
        # After a renaming, the name that was given is a former one.
        person = bearer_of(moment, self.subject).subject or subject_named(moment, self.subject)
        return record_of(moment, person)

    def _asking(self, what: str, *others: str) -> Words:
        return say(what, *map(canonical, (self.subject, *others)))


@dataclass(frozen=True)
class DeleteCapture(_Correction):
    action = "delete capture"

    capture: CaptureNumber

    def correct(self, gate: Gate, person: Person) -> None:
        gate.take_away(person, [person.capture(self.capture)])

    def question(self) -> Words:
        return self._asking(f"delete capture {self.capture} of {{}}")

    def account(self, answer: SubjectRecord) -> Account:
        return Account("done", say("done"), captures=(self.capture,))


@dataclass(frozen=True)
class ReplaceCapture(_Correction):
    """The new capture takes the next number, and the old one's measurements."""

    action = "replace capture"
    may_scan = True

    capture: CaptureNumber
    template: Template
    #: None keeps the old one's label.
    eye: Eye | None = None
    source: str = ""
    force: bool = False

    def correct(self, gate: Gate, person: Person) -> None:
        old = person.capture(self.capture)
        for twin in person.captures:
            if twin.digest == self.template.digest and twin.number != old.number:
                raise InvalidRequest(f"this picture is enrolled already, as capture {twin.number}")
        measurements, eye = gate.moment.state().measures.of(old), self.eye or old.eye
        new = NewCapture.of(Record(person.name, self.template, eye, measurements, self.source))
        # If a merge brought the old one, the new one goes back when that is undone.
        new = replace(new, origins=old.origins)
        terms = Terms(self.force, replacing=old.number)
        admission = gate.consider(person, [new], terms, without=[old.number])
        gate.admit(admission.require_all(["this image"], _REMEDY))

    def question(self) -> Words:
        return self._asking(f"replace capture {self.capture} of {{}}")


@dataclass(frozen=True)
class Relabel(_Correction):
    """Give some captures other labels. Two that were swapped are put right together.

    With `force`, this is also how a reviewer vouches for an unconfirmed capture.
    """

    action = "relabel"
    may_scan = True

    #: Each capture's number, and its new label.
    labels: tuple[tuple[int, Eye | None], ...]
    force: bool = False

    def correct(self, gate: Gate, person: Person) -> None:
        labels = {person.capture(number): eye for number, eye in self.labels}
        old = [c for c, eye in labels.items() if c.eye != eye or (self.force and not c.eye_number)]
        new = [
            _amended(c, eye=labels[o])
            for o, c in zip(old, recalled(gate.moment, person, old), strict=True)
        ]
        if new:
            admission = gate.consider(person, new, Terms(self.force), [c.number for c in old])
            gate.admit(admission.require_all([f"capture {c.number}" for c in old], _REMEDY))

    def question(self) -> Words:
        labels = ", ".join(f"{number} as {eye or 'neither'}" for number, eye in self.labels)
        return self._asking(f"label captures of {{}}, {labels}")


@dataclass(frozen=True)
class Remeasure(_Correction):
    """Set measurements on all of a subject's captures. None erases one."""

    action = "remeasure"

    measurements: Annotated[dict[str, float | None], _are_finite]

    def correct(self, gate: Gate, person: Person) -> None:
        gate.moment.state().measures.require(self.measurements)
        if not person.captures:
            raise InvalidRequest(f"{person.name!r} has no capture to keep measurements with")
        new = []
        for capture in recalled(gate.moment, person, person.captures):
            values = {**capture.record.measurements, **self.measurements}
            known = {name: value for name, value in values.items() if value is not None}
            if known != capture.record.measurements:
                new.append(_amended(capture, measurements=known))
        gate.annotate(person, new)

    def question(self) -> Words:
        return self._asking("correct the measurements of {}")


@dataclass(frozen=True)
class Rename(_Correction):
    action = "rename"

    name: Name
    allow_erased: bool = False

    def correct(self, gate: Gate, person: Person) -> None:
        gate.rename(person, self.name, self.allow_erased)

    def question(self) -> Words:
        return self._asking("rename {} as {}", self.name)


@dataclass(frozen=True)
class MoveCapture(_Correction):
    """Give a misfiled capture to its owner. With `force`, that may be a new subject."""

    action = "move capture"
    may_scan = True

    capture: CaptureNumber
    other: Name
    force: bool = False

    def correct(self, gate: Gate, person: Person) -> None:
        bearer, old = bearer_of(gate.moment, self.other), person.capture(self.capture)
        is_new = self.force and not bearer.subject
        owner = (
            gate.newcomer(self.other, bearer) if is_new else subject_named(gate.moment, self.other)
        )
        if owner.id == person.id:
            raise InvalidRequest(f"capture {old.number} is {person.name!r}'s already")
        (capture,) = recalled(gate.moment, person, [old])
        # Nothing of the wrong person goes with it, as they may be erased one day.
        source = without_names(old.source, names_of(gate.moment, person), [owner.name])
        capture = _amended(capture, source=source, measurements={})
        capture = replace(capture, number=None, origins=(), standing="confirmed")
        admission = gate.consider(owner, [capture], Terms(self.force, relabel=True))
        admission.require_all([f"capture {old.number} of {person.name!r}"], _REMEDY)
        gate.take_away(person, [old])
        gate.admit(admission)

    def question(self) -> Words:
        return self._asking(f"move capture {self.capture} of {{}} to {{}}", self.other)


def _amended(capture: NewCapture, **changes: Any) -> NewCapture:
    return replace(capture, record=replace(capture.record, **changes))
