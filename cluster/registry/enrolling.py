"""Which records of an enrolment are added, which are there already, and which are refused."""

from collections.abc import Sequence
from dataclasses import dataclass

from cluster.model.eyes import LabelledStrip, SubjectsEyes, labelled_strips
from cluster.model.names import canonical
from cluster.model.records import MAX_CAPTURES, Person, Record
from cluster.store import NewCapture, Writer
from cluster.store.store import Change
from workers.errors import InvalidRequest

#: The place of the subject's name in the reason for a refusal.
_NAME = "{subject}"


@dataclass(frozen=True)
class EnrolPolicy:
    #: Add an image even if it plainly is not its subject's eye.
    force: bool = False
    #: If one record is refused, raise, and add none.
    all_or_none: bool = False
    #: Add nothing to a subject who was enrolled by an earlier request.
    only_new_subjects: bool = False


def enrolment(
    records: Sequence[Record], measures: Sequence[str], noise: Sequence[float], policy: EnrolPolicy
) -> Change:
    """The write, with all that can be worked out before the store is locked."""
    captures = [NewCapture.of(record) for record in records]

    def change(writer: Writer) -> tuple[list[bool | str], list[str]]:
        people = writer.people_named({record.subject for record in records})
        subjects: dict[str, _Subject] = {}
        outcomes: list[bool | str] = []
        added: list[tuple[str, NewCapture]] = []
        for capture in captures:
            person = people.get(capture.record.subject)
            name = person.name if person else canonical(capture.record.subject)
            if name not in subjects:
                subjects[name] = _Subject(writer, person, policy)
            outcomes.append(outcome := subjects[name].admit(capture))
            if outcome is True:
                added.append((name, capture))
            elif outcome and policy.all_or_none:
                raise InvalidRequest(refusal(capture.record, outcome))
        # Nothing is remembered of a request whose every record was refused.
        if not outcomes or not all(isinstance(outcome, str) for outcome in outcomes):
            writer.declare(measures, noise)
            writer.declare([name for _, new in added for name in new.record.measurements], ())
        writer.add(added)
        return outcomes, list(subjects)

    return change


def refusal(record: Record, why: str) -> str:
    """The name is filled in last, as the store keeps a write's answer even after an erasure."""
    return why.replace(_NAME, repr(record.subject), 1)


class _Subject:
    """What is enrolled under one name, with what this write has added so far."""

    def __init__(self, writer: Writer, person: Person | None, policy: EnrolPolicy) -> None:
        self._writer, self._policy = writer, policy
        self._stored = person.captures if person else ()
        self._digests = {capture.digest for capture in self._stored}
        self._eyes: SubjectsEyes | None = None

    def admit(self, capture: NewCapture) -> bool | str:
        """True if it is to be added, False if there is no need, or else why it is refused."""
        record = capture.record
        closed = self._stored and self._policy.only_new_subjects
        if closed or record.template.digest in self._digests:
            return False
        if len(self._digests) >= MAX_CAPTURES:
            return f"{_NAME} has {MAX_CAPTURES:,} templates, which is the limit"
        if not self._policy.force:
            self._eyes = self._eyes or self._stored_eyes()
            sighting = LabelledStrip(record.eye, capture.quality, record.template.strip)
            if objection := self._eyes.objection_to(sighting):
                return (
                    f"for the subject {_NAME}, {objection}. Check the name and the label, or force "
                    "the enrolment"
                )
            self._eyes.add(sighting)
        self._digests.add(record.template.digest)
        return True

    def _stored_eyes(self) -> SubjectsEyes:
        return SubjectsEyes(labelled_strips(self._writer, self._stored, self._writer.after.newest))
