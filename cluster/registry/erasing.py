"""Erasing people, and forgetting their names."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Any

from cluster.gate.bearers import (
    bearer_of,
    bearers_of,
    no_such_subject,
    person_of,
    present_person,
)
from cluster.gate.erasure import Erased
from cluster.gate.gate import Gate
from cluster.model.answers import Erasure, Forgotten
from cluster.model.case import Party
from cluster.model.checked import at_most, each
from cluster.model.event import Account, Words, counted, listing, say
from cluster.model.names import Names, canonical, check_name
from cluster.request import Answer, Write
from cluster.store import Reader

#: Other writes wait while each name's cases and events are rewritten.
MAX_FORGOTTEN = 100


@dataclass(frozen=True)
class _Erasing(Write[Answer, tuple[Erased, ...]]):
    def remembered(self, memo: tuple[Erased, ...]) -> tuple[Erased, ...]:
        return tuple(replace(one, other_names=()) for one in memo)


@dataclass(frozen=True)
class Delete(_Erasing[tuple[Erasure, ...]]):
    """Erase subjects, or waiting applicants."""

    action = "delete"

    subjects: Names

    def change(self, gate: Gate) -> tuple[Erased, ...]:
        return _erase(gate, self.subjects, forget=False)

    def answer(self, moment: Reader, memo: tuple[Erased, ...]) -> tuple[Erasure, ...]:
        return tuple(
            Erasure(**_explained(moment, *pair)) for pair in zip(self.subjects, memo, strict=True)
        )

    def question(self) -> Words:
        return ("erase ", *listing(map(canonical, self.subjects)))

    def account(self, answer: tuple[Erasure, ...]) -> Account:
        others = (name for one in answer for name in (*one.other_names, *one.applicants))
        return _account(answer, (*map(canonical, self.subjects), *others))


@dataclass(frozen=True)
class Forget(_Erasing[tuple[Forgotten, ...]]):
    """Erase subjects, if that is still to do, and take all their names out of all records."""

    action = "forget"

    subjects: Annotated[
        tuple[str, ...], at_most(MAX_FORGOTTEN, "names to forget"), each(check_name)
    ]

    def change(self, gate: Gate) -> tuple[Erased, ...]:
        return _erase(gate, self.subjects, forget=True)

    def answer(self, moment: Reader, memo: tuple[Erased, ...]) -> tuple[Forgotten, ...]:
        return tuple(
            Forgotten(**_explained(moment, name, erased), audit_entries=erased.events)
            for name, erased in zip(self.subjects, memo, strict=True)
        )

    def question(self) -> Words:
        return say(f"erase and forget {counted(len(self.subjects), 'name')}")

    def account(self, answer: tuple[Forgotten, ...]) -> Account:
        return _account(answer, ())


def _erase(gate: Gate, names: tuple[str, ...], forget: bool) -> tuple[Erased, ...]:
    """A former name does not erase the subject who has another now, which may be a surprise."""
    bearers = bearers_of(gate.moment, names)
    people = {name: person_of(gate.moment, bearer) for name, bearer in bearers.items()}
    former = {name for name, bearer in bearers.items() if bearer.subject and bearer.other}
    # Several names may be one person's, who is erased once. A name that is no one's is its own key.
    keys, done = {name: people[name] or name for name in names}, dict[int | str, Erased]()
    for name, key in keys.items():
        if name not in former and key not in done:
            subject = bearers[name].subject
            spelling = subject.name if subject else canonical(name)
            done[key] = gate.eraser.erase(people[name], spelling, forget)
    found = {name: done.get(key, Erased()) for name, key in keys.items()}
    return tuple(Erased(person=found[n].person) if n in former else found[n] for n in names)


def _explained(moment: Reader, name: str, erased: Erased) -> dict[str, Any]:
    if not (erased.deleted or erased.person or erased.events or erased.was_listed):
        reason = str(no_such_subject(name, bearer_of(moment, name)))
        return {"subject": name, "deleted": 0, "reason": reason}
    applicants, remaining = [], []
    for party, is_applicant in _counterparts(moment, erased):
        applicants += [party.name] if is_applicant else []
        remaining += [person.name] if (person := present_person(moment, party.person)) else []
    return {
        "subject": name,
        "deleted": erased.deleted,
        "found": True,
        "other_names": erased.other_names,
        "applicants": tuple(dict.fromkeys(applicants)),
        "may_remain": tuple(dict.fromkeys(remaining)),
    }


def _counterparts(moment: Reader, erased: Erased) -> Iterator[tuple[Party, bool]]:
    """The others in the cases that have closed, and whether each was the applicant."""
    for case in filter(None, map(moment.books.cases.find, erased.cases)):
        for party in case.parties:
            if party.person != erased.person:
                yield party, case.has_applicant and party == case.first


def _account(answer: tuple[Erasure, ...], names: tuple[str, ...]) -> Account:
    if not (found := [one for one in answer if one.found]):
        return Account("unknown_subject", say("there was no such subject"), names)
    templates = counted(sum(one.deleted for one in found), "template")
    return Account("erased", say(f"erased {len(found)} of {len(answer)}, with {templates}"), names)
