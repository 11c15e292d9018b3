"""Copying chosen subjects out of one gallery and into another."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from cluster.control import RequestControl
from cluster.engine import Engine
from cluster.model.names import canonical
from cluster.model.records import DatedRecord, Person
from cluster.registry.answers import Copied
from cluster.registry.eyes import are_of
from cluster.registry.people import add_to
from cluster.requests import Request, check_enrolment, check_subjects, contents_of
from cluster.store import NewCapture, Writer
from workers.errors import InvalidRequest

#: Subjects in one export.
MAX_EXPORTED = 32
#: The last second of the year 9999, after which a time cannot be shown.
_LATEST = 253_402_300_799


@dataclass(frozen=True)
class ExportedSubjects:
    """Some subjects' captures, with the measurements that their gallery keeps."""

    records: tuple[DatedRecord, ...]
    measures: tuple[str, ...]
    #: A deviation for each measurement, or none at all.
    noise: tuple[float, ...]

    def by_subject(self) -> dict[str, list[DatedRecord]]:
        ordered = sorted(self.records, key=lambda dated: dated.record.subject)
        groups = itertools.groupby(ordered, lambda dated: dated.record.subject)
        return {subject: list(own) for subject, own in groups}


@dataclass(frozen=True)
class Export(Request[ExportedSubjects]):
    """Those of the subjects who are enrolled."""

    shows_irises = True

    subjects: tuple[str, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        check_subjects(self.subjects)
        if len(self.subjects) > MAX_EXPORTED:
            raise InvalidRequest(f"an export holds at most {MAX_EXPORTED} subjects")

    def carry_out(self, engine: Engine, control: RequestControl) -> ExportedSubjects:
        with engine.store.snapshot() as moment:
            people = {p.name: p for p in moment.people_named(self.subjects).values()}
            records = [r for p in people.values() for r in moment.records_of(p.name, p.by_number)]
            measures = moment.state().measures
        engine.store.note(self.receipt(), people)
        return ExportedSubjects(tuple(records), measures.names, measures.model.noise)


@dataclass(frozen=True)
class Import(Request[tuple[Copied, ...]]):
    """Add a parcel's subjects as they are. It makes no check for duplicates under other names."""

    is_write = creates = True

    parcel: ExportedSubjects
    allow_erased: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        parcel = self.parcel
        check_enrolment(parcel.records, parcel.measures, parcel.noise)
        if len(parcel.noise) not in (0, len(parcel.measures)):
            raise InvalidRequest("give one noise deviation for each measurement, or none")
        if not all(0 <= (dated.time or 0) <= _LATEST for dated in parcel.records):
            raise InvalidRequest("a capture's time is in seconds since 1970")

    def carry_out(self, engine: Engine, control: RequestControl) -> tuple[Copied, ...]:
        subjects = self.parcel.by_subject()

        def change(writer: Writer) -> tuple[list[Any], list[str]]:
            self._declare(writer)
            outcomes = [self._add(writer, name, own) for name, own in subjects.items()]
            return outcomes, list(map(canonical, subjects))

        NewCapture.compile()
        content = contents_of([dated.record for dated in self.parcel.records])
        outcomes = engine.store.write(self.receipt(content, self.allow_erased), change)
        return tuple(
            Copied(name, "error", reason=outcome)
            if isinstance(outcome, str)
            else Copied(name, "copied" if outcome else "already_there", outcome)
            for name, outcome in zip(subjects, outcomes, strict=True)
        )

    def _declare(self, writer: Writer) -> None:
        """The gallery keeps its own noise, and has either a deviation for all or for none."""
        kept, parcel = writer.after.measures, self.parcel
        if new := [name for name in parcel.measures if name not in kept.names]:
            noise = dict(zip(parcel.measures, parcel.noise, strict=False))
            wanted = noise and (kept.model.noise or not kept.names)
            writer.declare(new, [noise[name] for name in new] if wanted else ())

    def _add(self, writer: Writer, name: str, records: Sequence[DatedRecord]) -> int | str:
        """How many were added, or else why none can be."""
        person = writer.people_named([name]).get(name)
        if person and not are_of([dated.record for dated in records], person, writer):
            return "someone with other eyes is enrolled under this name"
        if not person and not self.allow_erased and writer.cases.was_erased(name):
            return "this subject was erased here. To bring them back, give --allow-erased"
        return add_to(writer, person or Person(0, canonical(name), 0, ()), records)
