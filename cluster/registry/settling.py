"""A reviewer's decision on a case."""

from dataclasses import dataclass, replace
from typing import Annotated, get_args

from cluster.gate.admission import Terms
from cluster.gate.bearers import bearer_of, case_numbered
from cluster.gate.gate import Gate
from cluster.model.capture import compile_kernels
from cluster.model.case import Case, CaseNumber, Decision, Party, StoredCase
from cluster.model.checked import each, numbering, such_that
from cluster.model.event import Account, Words, as_iso, listing, say
from cluster.model.names import Name, Note, as_note, canonical
from cluster.registry.merging import merge, without
from cluster.request import Write
from cluster.store import Reader
from workers.errors import AlreadySettled, InvalidRequest

_WAYS = "a case is merged into a subject, found distinct, or refused"


@dataclass(frozen=True)
class Resolve(Write[Case, None]):
    """Settle a case. To settle it again in the same way, with nothing to add, changes nothing."""

    action = "resolve"
    may_scan = True

    case: CaseNumber
    decision: Annotated[Decision, such_that(get_args(Decision).__contains__, _WAYS)]
    #: For a merge, the subject who stays.
    into: Name | None = None
    note: Note = ""
    #: The numbers of the captures that are not to be taken over, and are erased.
    leave_out: Annotated[tuple[int, ...], each(numbering("a capture"))] = ()
    force: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.decision == "merged") != bool(self.into):
            raise InvalidRequest(_WAYS)

    def prepare(self) -> None:
        compile_kernels()

    def change(self, gate: Gate) -> None:
        case, note = case_numbered(gate.moment, self.case), as_note(self.note)
        if case.outcome:
            return self._require_the_same(case, note)
        if self.into:
            return merge(gate, case, self._kept(case, self.into), self.leave_out, self.force, note)
        if case.has_applicant and self.decision == "distinct":
            return self._admit(gate, case, note)
        if self.leave_out:
            raise InvalidRequest("captures are left out only where they would join a subject")
        if self.decision == "refused":
            return self._refuse(gate, case, note)
        gate.docket.close(case, "distinct", note=note)
        return None

    def answer(self, moment: Reader, memo: None) -> Case:
        return Case.of(case_numbered(moment, self.case))

    def question(self) -> Words:
        how = say(f"as {self.decision}")
        if self.into:
            how = say("by a merge into {}", canonical(self.into))
        left_out = f", leaving out capture {' and '.join(map(str, self.leave_out))}"
        return (f"settle case {self.case} ", *how, left_out * bool(self.leave_out))

    def account(self, answer: Case) -> Account:
        words = ("settled, for ", *listing(answer.subjects))
        return Account(
            self.decision, words, answer.subjects, (self.case,), (), answer.score, answer.threshold
        )

    def _require_the_same(self, case: StoredCase, note: str) -> None:
        into, following = Case.of(case).merged_into, case.reopened_as or case.next_case
        see = f": see case {following}" if following else ""
        if case.outcome == "superseded":
            see = see or ", and needs no decision"
            raise AlreadySettled(f"case {self.case} has changed since it was opened{see}")
        if case.reopened_as:
            raise AlreadySettled(f"case {self.case} was settled, and has been reopened{see}")
        is_same = (case.outcome, into) == (self.decision, self.into and canonical(self.into))
        if not is_same or note not in ("", case.note) or self.leave_out:
            how = f"merged into {into!r}" if into else case.outcome
            lost = ". Your note was not kept" * bool(note)
            lost += ". This request has left no capture out" * bool(self.leave_out)
            raise AlreadySettled(
                f"case {self.case} was settled by {case.settled_by} at {as_iso(case.settled)}: "
                f"{how}{lost}"
            )

    def _kept(self, case: StoredCase, into: str) -> Party:
        choices = case.suspects if case.has_applicant else case.parties
        for name in (into, canonical(into)):
            if kept := next((party for party in choices if party.name == name), None):
                return kept
        listed = " or ".join(repr(party.name) for party in choices)
        raise InvalidRequest(f"case {self.case} can be merged into {listed}, not {into!r}")

    def _admit(self, gate: Gate, case: StoredCase, note: str) -> None:
        """Enrol the applicant or, if they now match someone else too, open a case about that."""
        first, waiting = case.first, gate.docket.waiting_in(case)
        captures = without(dict(enumerate(waiting, 1)), self.leave_out)
        suspects = gate.suspects(list(captures.values()), case.check)
        known = {*gate.docket.answers_for(first.person), *(party.person for party in case.parties)}
        if new := [Party.of(n, match) for n, match in suspects.matches.items() if n not in known]:
            terms = case.terms | {"threshold": suspects.threshold, "given_by": case.given_by}
            still_waiting = [capture.dated for capture in captures.values()]
            following = gate.docket.open([first, *new], still_waiting, **terms)
            gate.docket.close(case, "distinct", note=note, next_case=following.number)
            return
        gate.docket.close(case, "distinct", note=note)
        if not (person := gate.moment.people_with_ids([first.person]).get(first.person)):
            bearer = bearer_of(gate.moment, first.name)
            person = gate.newcomer(first.name, bearer, person=first.person)
        admission = gate.consider(person, list(captures.values()), Terms(self.force))
        called = [f"capture {number}" for number in captures]
        admission.require_all(called, "Leave it out, or force the decision")
        gate.admit(replace(admission, exception=case.exception), case.check)

    def _refuse(self, gate: Gate, case: StoredCase, note: str) -> None:
        if not case.has_applicant:
            raise InvalidRequest(
                f"case {self.case} has no applicant to refuse: both subjects are enrolled. Merge "
                "them, or delete one"
            )
        gate.docket.close(case, "refused", note=note)
        gate.refuse(case.first.person)
        # If the applicant is each of several subjects, then those are one person.
        best, *others = case.suspects
        for person in gate.moment.people_with_ids([best.person]).values():
            gate.docket.raise_pairs(
                person, {p.person: p.match for p in others}, threshold=case.threshold
            )
