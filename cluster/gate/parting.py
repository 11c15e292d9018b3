"""Taking out of a subject what a merge has brought, however many merges came before or since.

Merges make a tree of people, with the subject at its root. A capture has an `Origin` for each
person in the tree who had that picture when they were merged. It is `shared` if whoever they were
merged into had it too.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from cluster.gate.admission import recalled
from cluster.gate.bearers import ids_of, names_of, other_names_of
from cluster.gate.traces import remove_names, without_names
from cluster.model.capture import NewCapture, Origin
from cluster.model.person import OtherName, Person
from cluster.store import Revision, Writer


def part(writer: Writer, holder: Person, merged: OtherName) -> list[NewCapture]:
    """Return the merged person's captures, as they had them. A picture that both had stays too.

    Neither's sources keep the other's names, since either may be forgotten one day.
    """
    rows = other_names_of(writer, holder.id)
    merged_into = {row.person: row.holder for row in rows if row.fate == "merged"}
    leaving = ids_of(writer, merged.person)
    names_staying = {holder.name, *(row.name for row in rows if row.person not in leaving)}
    names_leaving = names_of(writer, holder) - names_staying
    brought = [c for c in holder.by_number if any(o.person == merged.person for o in c.origins)]
    returned, staying = [], []
    for capture in recalled(writer, holder, brought):
        own = next(origin for origin in capture.origins if origin.person == merged.person)
        earlier = tuple(o for o in capture.origins if o.person in leaving and o != own)
        source = without_names(capture.record.source, names_staying - {merged.name}, names_leaving)
        record = replace(capture.record, source=source)
        returned.append(replace(capture, record=record, number=own.number, origins=earlier))
        others = [origin for origin in capture.origins if origin.person not in leaving]
        if (origins := _without(own, others, merged_into)) is not None:
            staying.append(replace(capture, origins=origins))
    rest = tuple(capture for capture in holder.captures if capture not in brought)
    (holder,) = writer.revise([Revision(holder, holder._replace(captures=rest), staying)])
    remove_names(writer, holder, names_leaving)
    return returned


def _without(
    gone: Origin, others: Sequence[Origin], merged_into: Mapping[int, int]
) -> tuple[Origin, ...] | None:
    """A capture's origins once one is gone, or None if no one else in the tree had the picture."""
    if gone.is_shared:
        return tuple(others)
    holder = merged_into[gone.person]
    if heir := next((o for o in others if merged_into.get(o.person) == holder), None):
        return tuple(o._replace(is_shared=False) if o == heir else o for o in others)
    # The holder had it only through this merge, so it is gone from their own merge as well.
    if above := next((origin for origin in others if origin.person == holder), None):
        return _without(above, [origin for origin in others if origin != above], merged_into)
    return None
