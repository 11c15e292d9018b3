"""Carrying out erasures again on an older state, where people may have other names and merges."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from cluster.gate.admission import Terms, consider
from cluster.gate.bearers import aliases_of, other_names_of, present_id, present_person
from cluster.gate.docket import Docket
from cluster.gate.erasure import Eraser
from cluster.gate.parting import part
from cluster.model.names import digest_of_name, digests_of_name
from cluster.model.person import OtherName, Person, Withdrawal
from cluster.store import Revision, Writer

#: Names that are taken out of the events in one statement.
_NAMES_AT_ONCE = 500


def replay(
    writer: Writer, eraser: Eraser, docket: Docket, withdrawals: Sequence[Withdrawal]
) -> tuple[int, int]:
    """Carry out those that the store has not seen. Return how many people and tokens went."""
    known = {one.id for one in writer.books.withdrawals}
    new = [one for one in withdrawals if one.id not in known]
    tokens = len(writer.tokens.holders())
    replaying = _Replay(writer, eraser, docket, new)
    people = sum(map(replaying.carry_out, new))
    replaying.unmark_subjects()
    # The events outlast a restore. They may have a name that was allowed back, and is so no longer.
    forgotten = [mark.digest for mark in writer.books.erased if mark.state == "forgotten"]
    for start in range(0, len(forgotten), _NAMES_AT_ONCE):
        writer.events.forget(set(forgotten[start : start + _NAMES_AT_ONCE]))
    return people, tokens - len(writer.tokens.holders())


class _Replay:
    def __init__(
        self, writer: Writer, eraser: Eraser, docket: Docket, withdrawals: Sequence[Withdrawal]
    ) -> None:
        self._writer, self._eraser, self._docket = writer, eraser, docket
        wanted = {digest for one in withdrawals for digest in (*one.names, *one.former_names)}
        #: By digest, each name that a withdrawal has, and the ids of those who have borne it here.
        self._names: dict[int, str] = {}
        self._bearers = defaultdict[int, set[int]](set)
        subjects = [(person.name, person.id) for person in writer.everyone()] if wanted else []
        for name, person in (*subjects, *((row.name, row.person) for row in writer.books.names)):
            for digest in digests_of_name(name) & wanted:
                self._names[digest] = name
                self._bearers[digest].add(person)
        self._named = {person for bearers in self._bearers.values() for person in bearers}

    def carry_out(self, withdrawal: Withdrawal) -> int:
        """Return how many people went."""
        meant, gone, aliases = self._meant(withdrawal), 0, set[str]()
        for person in sorted(meant):
            if not self._goes_with_another(person, meant):
                self._set_free(person, withdrawal.spared)
                aliases |= self._names_in_use(person)
                gone += self._erase(person)
        # They may have names here that they never had where they were erased.
        more = set(map(digest_of_name, aliases)) - {*withdrawal.names, *withdrawal.former_names}
        if withdrawal.forgotten:
            names = [self._names[digest] for digest in withdrawal.names if digest in self._names]
            self._eraser.forget(meant, names)
        if withdrawal.token:
            self._writer.tokens.remove(withdrawal.token)
        self._eraser.withdraw(replace(withdrawal, names=(*withdrawal.names, *more)))
        return gone

    def unmark_subjects(self) -> None:
        """Here a name may still be that of someone who bore it before the one who was erased."""
        for name in self._writer.ids_of(self._names.values()):
            self._eraser.allow_back(name)

    def _meant(self, withdrawal: Withdrawal) -> set[int]:
        """An id alone proves nothing, as a gallery that was lost and restored gives ids again."""
        named = {person for digest in withdrawal.names for person in self._bearers[digest]}
        in_time = {person for person in named if person <= withdrawal.newest}
        return (in_time - set(withdrawal.spared)) | (self._named & set(withdrawal.people))

    def _goes_with_another(self, person: int, meant: Collection[int]) -> bool:
        holder = present_id(self._writer, person)
        return holder != person and holder in meant

    def _names_in_use(self, person: int) -> set[str]:
        subjects = self._writer.people_with_ids([person]).values()
        return {*(subject.name for subject in subjects), *aliases_of(self._writer, person)}

    def _set_free(self, person: int, spared: Collection[int]) -> None:
        """Whoever was merged into them by a decision that was undone later is a subject again."""
        for row in other_names_of(self._writer, person):
            is_spared = row.person in spared and row.was_enrolled and not row.is_passed_on
            if not (is_spared and (holder := present_person(self._writer, person))):
                continue
            if row.fate == "merged" and present_id(self._writer, row.person) == holder.id:
                own = Person(row.person, row.name, exception=row.exception)
                captures = part(self._writer, holder, row)
                # Nothing can be scanned within a restore, so their check is left to `dedupe`.
                taken = consider(self._writer, own, captures, Terms(bulk=True, keep_all=True)).taken
                if taken:
                    self._writer.books.names.remove([row])
                    self._writer.revise([Revision(None, own, taken)])
                    self._docket.renew({holder.id: True})

    def _erase(self, person: int) -> bool:
        """They may be part of someone else here, by a merge that was undone later."""
        rows = self._writer.books.names.borne_by([person])
        if merged := next((row for row in rows if row.fate == "merged"), None):
            self._take_out(merged)
            return True
        erased = self._eraser.remove(person)
        return bool(erased.person)

    def _take_out(self, merged: OtherName) -> None:
        holder = present_person(self._writer, merged.holder)
        if holder:
            part(self._writer, holder, merged)
        self._writer.books.names.put(replace(merged, fate="erased", holder=merged.person))
        if not holder:
            return
        if self._writer.people_with_ids([holder.id])[holder.id].captures or holder.exception:
            self._docket.renew({holder.id: True})
            self._docket.ask_after_parting(holder.id, merged.person)
        else:
            self._eraser.remove(holder.id)
