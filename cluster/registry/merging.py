"""Making one subject of two people in a case, and two of them again."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from cluster.gate.admission import Terms, recalled
from cluster.gate.bearers import present_person
from cluster.gate.gate import Gate
from cluster.model.capture import NewCapture, Origin, StoredCapture
from cluster.model.case import Party, StoredCase
from cluster.model.person import OtherName, Person
from workers.errors import InvalidRequest

_REMEDY = "Leave it out of the merge, move it to its owner first, or force the merge"


def merge(
    gate: Gate, case: StoredCase, into: Party, leave_out: Collection[int], force: bool, note: str
) -> None:
    goes = case.suspects[0] if into == case.first else case.first
    people = gate.moment.people_with_ids([into.person, goes.person])
    kept, gone = people[into.person], people.get(goes.person) or Person(goes.person, goes.name)
    held = dict(
        zip(
            (c.number for c in gone.by_number),
            recalled(gate.moment, gone, gone.by_number),
            strict=True,
        )
    )
    waiting = map(NewCapture.moved, gate.moment.books.waiting.of(case))
    captures = without(held | dict(enumerate(waiting, gone.last_capture + 1)), leave_out)
    moved = [
        replace(capture, number=None, origins=(*capture.origins, Origin(gone.id, number)))
        for number, capture in captures.items()
    ]
    admission = gate.consider(kept, moved, Terms(force, relabel=True))
    admission.require_all([f"capture {number} of {gone.name!r}" for number in captures], _REMEDY)
    gate.docket.close(case, "merged", merged_into=kept.id, note=note)
    was = gone.id in people, gone.exception or case.exception
    gate.absorb(OtherName(gone.id, gone.name, "merged", kept.id, case.number, *was))
    kept = gate.admit(admission, case.check)
    twins = {o.capture.digest: o.capture.origins[-1] for o in admission.offers if not o.fit}
    shared = recalled(gate.moment, kept, [c for c in kept.captures if c.digest in twins])
    if shared:
        origins = ((*c.origins, twins[c.digest]._replace(is_shared=True)) for c in shared)
        gate.annotate(kept, [replace(c, origins=o) for c, o in zip(shared, origins, strict=True)])


def unmerge(gate: Gate, case: StoredCase, note: str) -> StoredCase:
    """Take back what the merge brought, from whoever has it now, and open a case to ask again."""
    names = gate.moment.books.names.borne_by(party.person for party in case.parties)
    name = next((n for n in names if n.fate == "merged" and n.case == case.number), None)
    if not (name and (holder := present_person(gate.moment, name.holder))):
        raise InvalidRequest(f"the people in case {case.number} have been erased")
    brought = {c: o for c in holder.by_number for o in c.origins if o.person == name.person}
    if not brought:
        raise InvalidRequest(
            f"no capture of {holder.name!r} is known to have come with this merge: they were "
            "deleted, or an earlier release made it. Move captures with `correct --move`"
        )
    returned = _take_back(gate, holder, brought)
    person = gate.release(name)
    gone = next(party for party in case.parties if party.person == name.person)
    others = [replace(case.first, **_scores(gone))] if gone != case.first else case.suspects
    parties = [Party(person.id, person.name), *gate.docket.as_today(others, person.id)]
    terms: dict[str, Any] = case.terms | {"reopened_because": note}
    if not name.was_enrolled:
        waiting = [
            replace(c.dated, record=replace(c.record, subject=person.name)) for c in returned
        ]
        return gate.docket.open(parties, waiting, **terms)
    gate.admit(gate.consider(person, returned, Terms(keep_all=True)), case.check)
    return gate.docket.open(
        [parties[0], next(p for p in parties if p.person == holder.id)], **terms
    )


def without(captures: dict[int, NewCapture], numbers: Collection[int]) -> dict[int, NewCapture]:
    if unknown := sorted(set(numbers) - captures.keys()):
        held = ", ".join(map(str, captures))
        raise InvalidRequest(f"there is no capture {unknown[0]} to leave out, but only {held}")
    if not (rest := {n: capture for n, capture in captures.items() if n not in numbers}):
        raise InvalidRequest(
            "that leaves out every capture: refuse the applicant, or delete the subject"
        )
    return rest


def _take_back(
    gate: Gate, holder: Person, brought: Mapping[StoredCapture, Origin]
) -> list[NewCapture]:
    """The captures as they were before. A picture that both people had stays with both."""
    pairs = list(zip(recalled(gate.moment, holder, list(brought)), brought.values(), strict=True))
    if len([origin for origin in brought.values() if not origin.is_shared]) == len(holder.captures):
        raise InvalidRequest(f"{holder.name!r} would be left with no capture: rename them instead")
    holder = gate.take_away(holder, [c for c, origin in brought.items() if not origin.is_shared])
    rest = [
        replace(c, origins=tuple(o for o in c.origins if o != own))
        for c, own in pairs
        if own.is_shared
    ]
    gate.annotate(holder, rest)
    return [
        replace(
            c, number=own.number, origins=() if own.is_shared else c.origins[: c.origins.index(own)]
        )
        for c, own in pairs
    ]


def _scores(party: Party) -> dict[str, Any]:
    return {field: value for field, value in vars(party).items() if field not in ("person", "name")}
