"""Making one subject of two people in a case, and two of them again."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from cluster.gate.admission import Terms, recalled
from cluster.gate.bearers import present_person
from cluster.gate.gate import Gate
from cluster.model.capture import NewCapture, Origin
from cluster.model.case import Party, StoredCase
from cluster.model.person import OtherName, Person
from workers.errors import InvalidRequest


def merge(
    gate: Gate, case: StoredCase, into: Party, leave_out: Collection[int], force: bool, note: str
) -> None:
    goes = case.suspects[0] if into == case.first else case.first
    people = gate.moment.people_with_ids([into.person, goes.person])
    kept, gone = people[into.person], people.get(goes.person) or Person(goes.person, goes.name)
    held = {c.number or 0: c for c in recalled(gate.moment, gone, gone.by_number)}
    waiting = gate.docket.waiting_in(case)
    captures = without(held | dict(enumerate(waiting, gone.last_capture + 1)), leave_out)
    moved = [
        replace(capture, number=None, origins=(*capture.origins, Origin(gone.id, number)))
        for number, capture in captures.items()
    ]
    admission = gate.consider(kept, moved, Terms(force, relabel=True))
    # An applicant's captures wait with the case, from where they cannot be moved.
    moving = "move it to its owner first, " if held else ""
    admission.require_all(
        [f"capture {number} of {gone.name!r}" for number in captures],
        f"Leave it out of the merge, {moving}or force the merge",
    )
    gate.docket.close(case, "merged", merged_into=kept.id, note=note)
    name = OtherName(gone.id, gone.name, "merged", kept.id, case.number)
    exception = gone.exception or case.exception
    gate.absorb(replace(name, was_enrolled=gone.id in people, exception=exception))
    kept = gate.admit(admission, case.check)
    _share(gate, kept, [offer.capture for offer in admission.offers if not offer.fit])


def unmerge(gate: Gate, case: StoredCase, note: str) -> StoredCase:
    """Take back what the merge brought, from whoever has it now, and open a case to ask again."""
    names = gate.moment.books.names.borne_by(party.person for party in case.parties)
    name = next((n for n in names if n.fate == "merged" and n.case == case.number), None)
    if not (name and (holder := present_person(gate.moment, name.holder))):
        raise InvalidRequest(f"the people in case {case.number} have been erased")
    person, returned = gate.release(name, holder)
    first = Party(person.id, person.name)
    terms: dict[str, Any] = case.terms | {"reopened_because": note}
    if not name.was_enrolled:
        suspects = gate.docket.as_today(case.suspects, person.id)
        return gate.docket.open([first, *suspects], [c.dated for c in returned], **terms)
    gate.admit(gate.consider(person, returned, Terms(keep_all=True)), case.check)
    # Of the two in the merge, only the one who was a suspect has the scores.
    scored = next(party for party in case.suspects if party.person in (person.id, name.holder))
    return gate.docket.open([first, replace(scored, person=holder.id, name=holder.name)], **terms)


def without(captures: dict[int, NewCapture], numbers: Collection[int]) -> dict[int, NewCapture]:
    if unknown := sorted(set(numbers) - captures.keys()):
        held = ", ".join(map(str, captures))
        raise InvalidRequest(f"there is no capture {unknown[0]} to leave out, but only {held}")
    if not (rest := {n: capture for n, capture in captures.items() if n not in numbers}):
        raise InvalidRequest(
            "that leaves out every capture: refuse the applicant, or delete the subject"
        )
    return rest


def _share(gate: Gate, kept: Person, twins: Sequence[NewCapture]) -> None:
    """Note that both people had these pictures, so that both have them if the merge is undone."""
    origins = {
        twin.digest: (*twin.origins[:-1], twin.origins[-1]._replace(is_shared=True))
        for twin in twins
    }
    if own := recalled(gate.moment, kept, [c for c in kept.captures if c.digest in origins]):
        gate.annotate(kept, [replace(c, origins=c.origins + origins[c.digest]) for c in own])
