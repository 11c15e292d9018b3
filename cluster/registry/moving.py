"""Copying chosen subjects out of one gallery and into another."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated

from cluster.control import RequestControl
from cluster.gate.admission import Terms, compare_with
from cluster.gate.bearers import bearer_of, objection_to
from cluster.gate.gate import Gate
from cluster.model.answers import Copied
from cluster.model.capture import (
    MAX_RECORDS,
    DatedRecord,
    Measures,
    NewCapture,
    Noise,
    compile_kernels,
)
from cluster.model.checked import Checked, at_most, each, such_that
from cluster.model.event import Account, Words, listing, say
from cluster.model.names import canonical, check_name
from cluster.request import Read, Write
from cluster.search.resources import Resources
from cluster.store import Reader
from workers.errors import InvalidRequest

#: Subjects in one export.
MAX_EXPORTED = 32
#: The last second of the year 9999, after which a time cannot be shown.
_LATEST = 253_402_300_799
_is_dated = such_that(
    lambda one: 0 <= (one.time or 0) <= _LATEST, "a capture's time is in seconds since 1970"
)


def _check_exceptions(reasons: dict[str, str]) -> None:
    each(check_name)((*reasons, *reasons.values()))


@dataclass(frozen=True)
class ExportedSubjects(Checked):
    """Some subjects' captures, with the measurements that their gallery keeps."""

    records: Annotated[tuple[DatedRecord, ...], each(_is_dated)]
    measures: Measures
    #: A deviation for each measurement, or none at all.
    noise: Noise
    #: By subject, why they could not give an iris, or both.
    exceptions: Annotated[dict[str, str], _check_exceptions] = field(default_factory=dict)
    was_encrypted: bool = False

    def by_subject(self) -> dict[str, list[DatedRecord]]:
        ordered = sorted(self.records, key=lambda dated: dated.record.subject)
        groups = itertools.groupby(ordered, lambda dated: dated.record.subject)
        return {name: [] for name in self.exceptions} | {name: list(own) for name, own in groups}


@dataclass(frozen=True)
class Export(Read[ExportedSubjects]):
    """Those of the subjects who are enrolled."""

    action = "export"
    shows_irises = True

    subjects: Annotated[
        tuple[str, ...], at_most(MAX_EXPORTED, "subjects to export"), each(check_name)
    ]

    def carry_out(self, resources: Resources, control: RequestControl) -> ExportedSubjects:
        with resources.store.snapshot() as moment:
            people = {p.name: p for p in moment.people_named(self.subjects).values()}
            records = [r for p in people.values() for r in moment.records_of(p.name, p.by_number)]
            measures = moment.state().measures
        exceptions = {p.name: p.exception for p in people.values() if p.exception}
        is_encrypted = bool(resources.store.cipher)
        return ExportedSubjects(
            (*records,), measures.names, measures.model.noise, exceptions, is_encrypted
        )

    def question(self) -> Words:
        return ("export the irises of ", *listing(map(canonical, self.subjects)))

    def account(self, answer: ExportedSubjects) -> Account:
        names = tuple(answer.by_subject())
        return Account("shown", say(f"exported {len(names)} of {len(self.subjects)}"), names)


@dataclass(frozen=True)
class _Memo:
    templates: int = 0
    reason: str | None = None
    is_new: bool = False


@dataclass(frozen=True)
class Import(Write[tuple[Copied, ...], tuple[_Memo, ...]]):
    """Add a parcel's subjects, as a bulk enrolment would."""

    action = "import"

    parcel: ExportedSubjects
    allow_erased: bool = False
    #: Let what was encrypted into a gallery that is not.
    decrypt: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        at_most(MAX_RECORDS, "records")(self.parcel.records)
        if len(self.parcel.noise) not in (0, len(self.parcel.measures)):
            raise InvalidRequest("give one noise deviation for each measurement, or none")

    @property
    def creates(self) -> bool:
        return True

    def prepare(self) -> None:
        compile_kernels()

    def change(self, gate: Gate) -> tuple[_Memo, ...]:
        if self.parcel.was_encrypted and not (gate.moment.cipher or self.decrypt):
            raise InvalidRequest(
                "these subjects come from an encrypted gallery, and the target is not encrypted: "
                "give --decrypt to store them in the clear"
            )
        self._declare(gate)
        return tuple(self._add(gate, *subject) for subject in self.parcel.by_subject().items())

    def answer(self, moment: Reader, memo: tuple[_Memo, ...]) -> tuple[Copied, ...]:
        return tuple(
            Copied(
                name,
                "error"
                if one.reason
                else "copied"
                if one.templates or one.is_new
                else "already_there",
                one.templates,
                one.reason,
            )
            for name, one in zip(self.parcel.by_subject(), memo, strict=True)
        )

    def question(self) -> Words:
        return ("import ", *listing(map(canonical, self.parcel.by_subject())))

    def account(self, answer: tuple[Copied, ...]) -> Account:
        copied, refused = ([one.status for one in answer].count(s) for s in ("copied", "error"))
        names = tuple(canonical(one.subject) for one in answer)
        return Account(
            "mixed" if refused else "done", say(f"{copied} copied, {refused} refused"), names
        )

    def _declare(self, gate: Gate) -> None:
        """The gallery keeps its own noise, and has either a deviation for all or for none."""
        kept, parcel = gate.moment.state().measures, self.parcel
        if new := [name for name in parcel.measures if name not in kept.names]:
            noise = dict(zip(parcel.measures, parcel.noise, strict=False))
            wanted = noise and (kept.model.noise or not kept.names)
            gate.settings.declare(new, [noise[name] for name in new] if wanted else ())

    def _add(self, gate: Gate, name: str, records: Sequence[DatedRecord]) -> _Memo:
        bearer, captures = bearer_of(gate.moment, name), list(map(NewCapture.moved, records))
        person = bearer.subject
        if person and person.captures:
            found = compare_with(gate.moment, captures, person.captures)
            person = person if found and found.is_match else None
            if not (person or bearer.other):
                return _Memo(reason="someone with other eyes is enrolled under this name")
        if not person and (objection := objection_to(name, bearer, self.allow_erased)):
            return _Memo(reason=objection)
        owner = person or gate.newcomer(name, bearer, self.allow_erased)
        admission = gate.consider(owner, captures, Terms(bulk=True))
        if not person:
            admission = replace(admission, exception=self.parcel.exceptions.get(name))
        if admission.taken or (admission.exception and not person):
            gate.admit(admission)
        refusals = [f"a capture {offer.refusal}" for offer in admission.offers if offer.refusal]
        return _Memo(len(admission.taken), next(iter(refusals), None), not person)
