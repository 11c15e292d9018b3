"""Looking through a registry: its subjects, its cases and its audit record, a page at a time."""

import math
from contextlib import suppress
from dataclasses import dataclass

from cluster.control import RequestControl
from cluster.engine import Engine
from cluster.model.answers import EnrolledImage, as_iso
from cluster.model.names import canonical, check_name
from cluster.registry.answers import CaptureDetails, Case, ListedSubject, SubjectRecord
from cluster.registry.casework import case_numbered, require_number
from cluster.requests import Request
from cluster.store import Reader, audit
from workers.errors import GalleryError, InvalidRequest, UnknownSubject

MAX_PAGE = 1000


@dataclass(frozen=True)
class List(Request[tuple[ListedSubject, ...]]):
    """Subjects in the order of their names."""

    #: Begin at this name, or just after it.
    start: str = ""
    skip_start: bool = False
    limit: int = MAX_PAGE

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_page(self.limit)
        if self.start:
            check_name(self.start)

    def carry_out(self, engine: Engine, control: RequestControl) -> tuple[ListedSubject, ...]:
        rows = engine.store.names_from(self.start, self.limit + 1)
        engine.store.note(self.receipt(), [])
        wanted = [row for row in rows if not (self.skip_start and row[0] == self.start)]
        return tuple(ListedSubject(*row) for row in wanted[: self.limit])


@dataclass(frozen=True)
class Show(Request[SubjectRecord]):
    subject: str

    def __post_init__(self) -> None:
        super().__post_init__()
        check_name(self.subject)

    def carry_out(self, engine: Engine, control: RequestControl) -> SubjectRecord:
        with engine.store.snapshot() as moment:
            record = record_of(moment, self.subject)
        engine.store.note(self.receipt(), [record.subject])
        return record


@dataclass(frozen=True)
class Cases(Request[tuple[Case, ...]]):
    """The open cases, or the settled ones, oldest first."""

    after: int = 0
    limit: int = MAX_PAGE
    settled: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        _require_page(self.limit)
        require_number(self.after, "case")

    def carry_out(self, engine: Engine, control: RequestControl) -> tuple[Case, ...]:
        with engine.store.snapshot() as moment:
            cases = moment.cases.page(self.settled, self.after, self.limit)
        engine.store.note(self.receipt(), [])
        return tuple(map(Case.of, cases))


@dataclass(frozen=True)
class ShowCase(Request[Case]):
    case: int

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number(self.case, "case")

    def carry_out(self, engine: Engine, control: RequestControl) -> Case:
        with engine.store.snapshot() as moment:
            case = Case.of(case_numbered(moment, self.case))
        engine.store.note(self.receipt(), case.subjects)
        return case


@dataclass(frozen=True)
class FetchApplicant(Request[tuple[EnrolledImage, ...]]):
    """The captures that wait with a case: none once it is settled."""

    shows_irises = True

    case: int

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number(self.case, "case")

    def carry_out(self, engine: Engine, control: RequestControl) -> tuple[EnrolledImage, ...]:
        with engine.store.snapshot() as moment:
            waiting = moment.cases.waiting(case_numbered(moment, self.case))
        engine.store.note(self.receipt(), [dated.record.subject for dated in waiting])
        return tuple(EnrolledImage.of(dated, number) for number, dated in enumerate(waiting, 1))


@dataclass(frozen=True)
class Audit(Request[audit.EntriesPage]):
    """The audit record from a time on, in seconds since 1970."""

    start: float = 0
    subject: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not math.isfinite(self.start):
            raise InvalidRequest("the time to start from must be a finite number")
        if self.subject is not None:
            check_name(self.subject)

    def carry_out(self, engine: Engine, control: RequestControl) -> audit.EntriesPage:
        page = engine.store.audit_page(self.start, self.subject)
        # The record of a read-only backup can be read too. The entry names no one, or to look for
        # a forgotten name would put it back.
        with suppress(GalleryError):
            engine.store.note(self.receipt(), [])
        return page


def record_of(moment: Reader, name: str) -> SubjectRecord:
    if not (person := moment.people_named([name]).get(name)):
        raise UnknownSubject(f"{UnknownSubject.named(name)}{_whereabouts(moment, canonical(name))}")
    measures = moment.state().measures
    captures = tuple(
        CaptureDetails(
            c.number, c.eye, as_iso(c.time), c.source, c.quality, c.problems, measures.of(c)
        )
        for c in person.by_number
    )
    first = {k: v for capture in reversed(captures) for k, v in capture.measurements.items()}
    own = (
        Case.of(case)
        for case in moment.cases.naming([person.name])
        if any(p.subject == person.name and p.enrolled for p in (case.parties[0], *case.suspects))
    )
    return SubjectRecord(person.name, first, captures, tuple(own))


def _whereabouts(moment: Reader, name: str) -> str:
    """What became of a name that is not enrolled, as the end of a sentence."""
    for case in reversed(moment.cases.naming([name])):
        if case.keeps_waiting(name):
            return f". An applicant of that name waits in case {case.number}"
        for party in case.parties:
            if case.outcome == "merged" and party.name == name and party.enrolled:
                return f". That name was merged into {party.subject!r} in case {case.number}"
    return ""


def _require_page(limit: int) -> None:
    if not 0 < limit <= MAX_PAGE:
        raise InvalidRequest(f"a page has 1 to {MAX_PAGE:,} lines")
