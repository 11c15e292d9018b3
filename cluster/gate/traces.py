"""Taking someone's names out of another person's captures, whose files may be called after them."""

import re
from collections.abc import Collection
from dataclasses import replace

from cluster.gate.admission import recalled
from cluster.gate.bearers import names_of
from cluster.model.capture import Record
from cluster.model.person import Person
from cluster.store import Revision, Writer

_GAP = "\N{HORIZONTAL ELLIPSIS}"


def without_names(text: str, names: Collection[str], own: Collection[str] = ()) -> str:
    """A name stays where it is only a part of one of the `own` names, as 12 is of 123."""
    longest_first = sorted({*names, *own}, key=len, reverse=True)
    pattern = "|".join(map(re.escape, longest_first))
    return re.sub(pattern, lambda found: _GAP if found[0] in names else found[0], text)


def remove_names(writer: Writer, person: Person, names: Collection[str]) -> None:
    """From the sources of a subject's captures, and of those that wait for a reviewer."""
    own = names_of(writer, person)

    def cleaned(record: Record) -> Record:
        source = without_names(record.source, names, own)
        return replace(record, subject=person.name, source=source)

    named = [c for c in person.captures if without_names(c.source, names, own) != c.source]
    if named:
        rest = tuple(capture for capture in person.captures if capture not in named)
        again = [replace(c, record=cleaned(c.record)) for c in recalled(writer, person, named)]
        writer.revise([Revision(person, person._replace(captures=rest), again)])
    for case in writer.books.cases.of([person.id]):
        if case.waiting and case.first.person == person.id:
            waiting = writer.books.waiting.of(case)
            writer.books.waiting.keep(
                case.number, [replace(one, record=cleaned(one.record)) for one in waiting]
            )
