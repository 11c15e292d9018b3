"""Finding an enrolled person, and adding to their captures, within a write."""

from collections.abc import Sequence

from cluster.model.records import MAX_CAPTURES, DatedRecord, Person
from cluster.store import NewCapture, Reader, Writer
from workers.errors import InvalidRequest, UnknownSubject


def person_named(moment: Reader, name: str) -> Person:
    if not (person := moment.people_named([name]).get(name)):
        raise UnknownSubject.named(name)
    return person


def add_to(writer: Writer, person: Person, records: Sequence[DatedRecord]) -> int:
    """Add those pictures that the person lacks, and say how many that is."""
    held = {capture.digest for capture in person.captures}
    new = {d: one for one in records if (d := one.record.template.digest) not in held}
    if len(held) + len(new) > MAX_CAPTURES:
        raise InvalidRequest(f"too many templates for one subject: it would pass {MAX_CAPTURES:,}")
    writer.add([(person.name, NewCapture.moved(dated)) for dated in new.values()])
    return len(new)
