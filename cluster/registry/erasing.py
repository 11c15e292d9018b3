"""Erasing people, with all that their cases hold of them."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from cluster.model.case import FORGOTTEN, CaseParty
from cluster.model.names import canonical
from cluster.registry.casework import close_case
from cluster.store import Writer


def erase(writer: Writer, names: Sequence[str], caller: str) -> tuple[list[int], list[str]]:
    """Erase subjects and waiting applicants. Return how many templates each had, and their names.

    An applicant who was taken for an erased subject may be that very person. So their waiting
    captures go too, and their name is marked, like the subject's own and those merged into it.
    """
    found = writer.people_named(names)
    people = {person.name: person for person in found.values()}
    spelt = [found[name].name if name in found else canonical(name) for name in names]
    asked, marked = set(spelt), set(people)
    counts = Counter({name: len(person.captures) for name, person in people.items()})
    writer.erase(list(people.values()))
    for case in writer.cases.naming(asked):
        first = case.parties[0]
        gone = [party for party in case.parties if party.enrolled and party.subject in people]
        marked |= {party.name for party in gone} - {FORGOTTEN}
        withdrawn = bool(case.waiting) and first.name in asked
        counts[first.name] += case.waiting if withdrawn else 0
        ends = withdrawn or any(not party.cleared for party in gone)
        if ends and case.has_applicant and not first.enrolled and case.outcome != "distinct":
            marked |= {first.name} - {FORGOTTEN}
        parties = tuple(replace(p, enrolled=False) if p in gone else p for p in case.parties)
        if ends and not case.outcome:
            close_case(writer, case, "erased", caller, parties=parties)
        elif gone:
            writer.cases.update(replace(case, parties=parties))
    writer.cases.mark_erased(marked)
    return [counts[name] for name in spelt], spelt


def forget(writer: Writer, name: str) -> int:
    """Take an erased subject's name out of the cases and the audit record, with any merged into it.

    Return how many audit entries had one of those names.
    """
    parties = (party for case in writer.cases.naming([name]) for party in case.parties)
    aliases = {party.name for party in parties if party.subject == name} - {name, FORGOTTEN}
    names = {name, *(alias for alias in aliases if not _is_in_use(writer, alias))}
    for case in writer.cases.naming(names):
        unnamed = (_unnamed(party, names) for party in case.parties)
        # A reviewer's note may say anything about the people in the case.
        writer.cases.update(replace(case, parties=tuple(unnamed), note=""))
    writer.count_erasure()
    return sum(map(writer.forget_in_audit, names))


def _is_in_use(writer: Writer, name: str) -> bool:
    waits = any(case.keeps_waiting(name) for case in writer.cases.naming([name]))
    return waits or bool(writer.ids_of([name]))


def _unnamed(party: CaseParty, names: Collection[str]) -> CaseParty:
    if party.subject in names:
        return replace(party, name=FORGOTTEN, subject=FORGOTTEN)
    return replace(party, name=FORGOTTEN) if party.name in names else party
