"""Undoing a decision. The settled case stays as it is, and a new one asks again."""

from dataclasses import dataclass
from typing import Any

from cluster.gate.bearers import case_numbered, present_person
from cluster.gate.gate import Gate
from cluster.model.capture import compile_kernels
from cluster.model.case import Case, CaseNumber, Party, StoredCase
from cluster.model.event import Account, Words, listing, say
from cluster.model.names import Note, as_note
from cluster.registry.merging import unmerge
from cluster.request import Write
from cluster.store import Reader
from workers.errors import AlreadySettled, InvalidRequest

_NOTHING_TO_UNDO = {
    None: "is open",
    "refused": "was refused, which erased its captures: register again with --allow-erased",
    "erased": "closed when one of its people was erased",
    "superseded": "was closed without a decision",
}


@dataclass(frozen=True)
class Reopen(Write[Case, int]):
    """The answer is the new case."""

    action = "reopen"
    may_scan = True

    case: CaseNumber
    note: Note = ""

    def prepare(self) -> None:
        compile_kernels()

    def change(self, gate: Gate) -> int:
        case = case_numbered(gate.moment, self.case)
        if case.reopened_as:
            raise AlreadySettled(
                f"case {self.case} has been reopened already, as case {case.reopened_as}"
            )
        if case.outcome in _NOTHING_TO_UNDO:
            raise InvalidRequest(f"case {self.case} {_NOTHING_TO_UNDO[case.outcome]}")
        undo = unmerge if case.outcome == "merged" else _doubt
        following = undo(gate, case, as_note(self.note))
        gate.docket.mark_reopened(case, following.number)
        return following.number

    def answer(self, moment: Reader, memo: int) -> Case:
        return Case.of(case_numbered(moment, memo))

    def question(self) -> Words:
        return say(f"reopen case {self.case}")

    def account(self, answer: Case) -> Account:
        words = ("its decision was undone, for ", *listing(answer.subjects))
        return Account("reopened", words, answer.subjects, (self.case, answer.case))


def _doubt(gate: Gate, case: StoredCase, note: str) -> StoredCase:
    """Those who were found distinct stay enrolled, and get a case for each pair."""
    if not (person := present_person(gate.moment, case.first.person)):
        raise InvalidRequest(
            f"the first person in case {case.number} is not enrolled: they were erased, or still "
            "wait in another case"
        )
    if not (others := gate.docket.as_today(case.suspects, person.id)):
        raise InvalidRequest(
            f"the others in case {case.number} have been erased, or merged with the first"
        )
    first = Party(person.id, person.name)
    terms: dict[str, Any] = case.terms | {"reopened_because": note}
    asked = {n: c for n, c in gate.docket.answers_for(person.id).items() if not c.outcome}
    cases = [asked.get(one.person) or gate.docket.open([first, one], **terms) for one in others]
    return cases[0]
