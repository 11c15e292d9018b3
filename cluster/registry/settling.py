"""Opening cases for the pairs that `dedupe` finds, and settling cases."""

from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

from cluster.control import RequestControl
from cluster.engine import Engine
from cluster.model.answers import Duplicate, as_iso
from cluster.model.case import CaseParty, StoredCase
from cluster.model.errors import AlreadySettled
from cluster.model.names import canonical, check_name
from cluster.registry.answers import Case
from cluster.registry.casework import (
    case_numbered,
    close_case,
    open_case,
    party_of,
    require_number,
)
from cluster.registry.eyes import probes_of
from cluster.registry.people import add_to, person_named
from cluster.registry.screening import Screening, until_current
from cluster.requests import Request, check_subjects
from cluster.store import NewCapture, Writer
from scheduler.options import SearchOptions
from workers.errors import InvalidRequest

#: Pairs in one write, and characters in a reviewer's note.
MAX_PAIRS, MAX_NOTE = 256, 2000

Decision = Literal["merged", "distinct", "refused"]


@dataclass(frozen=True)
class OpenCases(Request[tuple[bool, ...]]):
    """See that each pair has a case. The answer says of each whether it is settled as distinct."""

    is_write = True

    pairs: tuple[Duplicate, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.pairs) > MAX_PAIRS or any(len({*p.subjects}) != 2 for p in self.pairs):
            raise InvalidRequest(f"a request holds at most {MAX_PAIRS} pairs of two subjects")
        check_subjects(tuple(name for pair in self.pairs for name in pair.subjects))

    def carry_out(self, engine: Engine, control: RequestControl) -> tuple[bool, ...]:
        def change(writer: Writer) -> tuple[list[bool], list[str]]:
            enrolled = writer.ids_of({name for pair in self.pairs for name in pair.subjects})
            distinct, named = [], list[str]()
            for pair in self.pairs:
                a, b = pair.subjects
                cases = writer.cases.naming([a])
                distinct.append(any(case.tells_apart(a, b) for case in cases))
                known = distinct[-1] or any(case.asks_about(a, b) for case in cases)
                if not known and a in enrolled and b in enrolled:
                    other = CaseParty(b, b, score=pair.score, orientation=pair.orientation)
                    open_case(writer, [CaseParty(a, a), other], self.caller)
                    named += pair.subjects
            return distinct, named

        return engine.store.write(self.receipt([pair.subjects for pair in self.pairs]), change)


@dataclass(frozen=True)
class Resolve(Request[Case]):
    """Settle a case. To settle it again in the same way changes nothing."""

    is_write = True

    case: int
    decision: Decision
    #: For a merge, the subject who stays.
    into: str | None = None
    note: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        require_number(self.case, "case")
        if self.decision not in get_args(Decision) or (self.decision == "merged") != bool(
            self.into
        ):
            raise InvalidRequest("a case is merged into a subject, found distinct, or refused")
        if self.into:
            check_name(self.into)
        if len(self.note) > MAX_NOTE:
            raise InvalidRequest(f"a note has at most {MAX_NOTE:,} characters")
        object.__setattr__(self, "note", self.note.encode(errors="replace").decode().strip())

    @property
    def keeps_order(self) -> bool:
        return self.decision != "distinct"

    def carry_out(self, engine: Engine, control: RequestControl) -> Case:
        NewCapture.compile()
        receipt = self.receipt(self.case, self.decision, self.into, self.note)

        def attempt() -> None:
            screening = self._screen(engine, control) if self.decision == "distinct" else None
            engine.store.write(receipt, lambda writer: self._settle(writer, screening))

        until_current(attempt)
        engine.compute.shards.drop_deleted()
        with engine.store.snapshot() as moment:
            return Case.of(case_numbered(moment, self.case))

    def _screen(self, engine: Engine, control: RequestControl) -> Screening | None:
        """While an applicant waited, the same person may have been enrolled under another name."""
        with engine.store.snapshot() as moment:
            waiting = moment.cases.waiting(case_numbered(moment, self.case))
        probes = probes_of([NewCapture.moved(dated) for dated in waiting])
        return Screening(engine, probes, SearchOptions(all=True), control) if probes else None

    def _settle(self, writer: Writer, screening: Screening | None) -> tuple[list[Any], list[str]]:
        case = case_numbered(writer, self.case)
        if case.outcome:
            self._require_the_same(case)
        elif self.into:
            self._merge(writer, case, self.into)
        elif screening:
            self._admit(writer, case, screening)
        elif self.decision == "refused" and not case.has_applicant:
            raise InvalidRequest(
                f"case {self.case} has no applicant to refuse: both subjects are enrolled. Merge "
                "them, or delete one"
            )
        else:
            self._close(writer, case)
        return [], list(Case.of(case).subjects)

    def _require_the_same(self, case: StoredCase) -> None:
        into = case.parties[0].subject if case.outcome == "merged" else None
        if (case.outcome, into) != (self.decision, self.into and canonical(self.into)):
            how = f"merged into {into!r}" if into else case.outcome
            when = as_iso(case.settled)
            raise AlreadySettled(
                f"case {self.case} was settled by {case.settled_by} at {when}: {how}"
            )

    def _close(self, writer: Writer, case: StoredCase, **details: Any) -> None:
        close_case(writer, case, self.decision, self.caller, note=self.note, **details)

    def _admit(self, writer: Writer, case: StoredCase, screening: Screening) -> None:
        """Enrol the applicant or, if they now match someone else too, open a case about that."""
        applicant, *others = case.parties
        waiting, known = writer.cases.waiting(case), {p.subject for p in others if p.enrolled}
        if new := [match for match in screening.matches(writer) if match.subject not in known]:
            parties = [applicant, *map(party_of, new), *(replace(p, cleared=True) for p in others)]
            following = open_case(writer, parties, self.caller, screening.threshold, waiting)
            return self._close(writer, case, next_case=following)
        if writer.ids_of([applicant.name]):
            raise InvalidRequest(
                f"the name {applicant.name!r} has since been enrolled: merge the applicant into "
                "it, or refuse them and register them under another"
            )
        writer.add([(applicant.name, NewCapture.moved(dated)) for dated in waiting])
        return self._close(writer, case, parties=(replace(applicant, enrolled=True), *others))

    def _merge(self, writer: Writer, case: StoredCase, into: str) -> None:
        first = case.parties[0]
        choices = [party.subject for party in (first, *case.suspects) if party.enrolled]
        if not {into, canonical(into)} & {*choices}:
            listed = " or ".join(map(repr, dict.fromkeys(choices)))
            raise InvalidRequest(f"case {self.case} can be merged into {listed}, not {into!r}")
        kept = person_named(writer, into)
        if case.has_applicant:
            add_to(writer, kept, writer.cases.waiting(case))
            joined = replace(first, subject=kept.name, enrolled=True)
            self._close(writer, case, parties=(joined, *case.parties[1:]))
        else:
            gone = person_named(writer, next(name for name in choices if name != kept.name))
            moved = writer.records_of(kept.name, gone.by_number)
            writer.erase([gone])
            add_to(writer, kept, moved)
            self._close(writer, case)
            _follow_merge(writer, gone.name, kept.name)
            writer.cases.mark_erased([gone.name], False)
        _close_what_is_answered(writer, kept.name, self.case, self.caller)


def _follow_merge(writer: Writer, gone: str, kept: str) -> None:
    for case in writer.cases.naming([gone]):
        parties = (
            replace(party, subject=kept) if party.enrolled and party.subject == gone else party
            for party in case.parties
        )
        writer.cases.update(replace(case, parties=tuple(parties)))


def _close_what_is_answered(writer: Writer, subject: str, merge: int, caller: str) -> None:
    """After a merge, an open case may ask what another asks too, or has already answered."""
    cases = writer.cases.naming([subject])
    for case in [case for case in cases if not (case.outcome or case.has_applicant)]:
        a, b = (party.subject for party in case.parties)
        answers = [other.number for other in cases if other.tells_apart(a, b)]
        answers += [other.number for other in cases if other.asks_about(a, b)]
        if (following := merge if a == b else answers[0]) != case.number:
            close_case(writer, case, "superseded", caller, next_case=following)
