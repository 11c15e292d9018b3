"""Bringing over format 2's cases, which knew people by name, and followed them through merges."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import sqlalchemy as sql

from cluster.model.capture import DatedRecord, Record
from cluster.model.case import Party, StoredCase
from cluster.model.names import ERASED, canonical
from cluster.model.person import OtherName
from cluster.store import codec
from cluster.store.codec import Corruption
from cluster.store.database import Database, stretches
from cluster.store.upgrade import format_2
from cluster.store.upgrade.old_people import present, set_aside
from cluster.store.writer import Writer
from workers.template.template import Template

CASES, WAITING = set_aside(format_2.cases), set_aside(format_2.waiting_captures)

#: A case as it was stored. A party's `name` is the one that they had when it was opened, and their
#: `subject` the one after all merges since. Either is empty if it has been forgotten.
OldCase = dict[str, Any]


class _Merge(NamedTuple):
    #: The place in its case of the party who was merged away.
    went: int = 0
    #: If not, both are the survivor's today, but the case does not say which stayed at the time.
    is_certain: bool = True


class CaseMover:
    """It reads in a snapshot of its own, as `OldPeople` does."""

    def __init__(self, writer: Writer, database: Database, reading: sql.Connection) -> None:
        self._writer, self._database, self._reading = writer, database, reading
        #: The ids given to those who were erased, by name, and to each case's applicant.
        self._erased_ids: dict[str, int] = {}
        self._applicants: dict[int, int] = {}
        #: The names that later cases have accounted for.
        self._taken: set[str] = set()

    def move(self) -> list[int]:
        """Return the numbers of the cases that are damaged."""
        self._writer.reserve_case_numbers(last := self._last_number())
        merges = _merges_in(old for _, old in self._latest_first(last) if old)
        damaged = []
        for number, old in self._latest_first(last):
            if old and (waiting := self._waiting(old)) is not None:
                self._move(old, merges.get(number, _Merge()))
                self._writer.books.waiting.keep(number, waiting)
            else:
                damaged.append(number)
        return damaged[::-1]

    def _move(self, old: OldCase, merge: _Merge) -> None:
        first, *others = old["parties"]
        given = [first, *_suspects(others)]
        parties = [self._party(old, first, self._first_id(old))]
        parties += [self._party(old, party, self._id_of(party)) for party in given[1:]]
        self._applicants[old["number"]] = parties[0].person
        kept = None
        if old["outcome"] == "merged":
            went = merge.went
            holder = parties[0 if old["has_applicant"] else 1 - went].person
            kept = holder if merge.is_certain else None
            parties[went] = replace(parties[went], person=self._writer.new_id())
            self._note_name(parties[went].person, given[went]["name"], "merged", holder, old)
        # Two suspects may have been merged since.
        suspects: dict[int, Party] = {}
        for party in parties[1:]:
            suspects.setdefault(party.person, party)
        fields: OldCase = old | {"parties": (parties[0], *suspects.values()), "merged_into": kept}
        self._writer.books.cases.begin(StoredCase(**fields))

    def _party(self, old: OldCase, party: dict[str, Any], person: int) -> Party:
        """A settled case shows the names that it was opened with, and an open one today's."""
        today = None if old["outcome"] else self._writer.people_with_ids([person]).get(person)
        name = today.name if today else canonical(party["name"])
        match = (party[field] for field in ("eye", "score", "rotation_deg", "orientation"))
        return Party(person, name or ERASED, *match)

    def _first_id(self, old: OldCase) -> int:
        first, outcome = old["parties"][0], old["outcome"]
        if first["enrolled"] or not old["has_applicant"]:
            return self._id_of(first)
        if outcome == "distinct" and old["next_case"] in self._applicants:
            return self._applicants[old["next_case"]]
        if outcome not in (None, "refused"):
            return self._id_of(first)
        person = self._writer.new_id()
        self._note_name(person, first["name"], "refused" if outcome else "waiting", person, old)
        return person

    def _id_of(self, party: dict[str, Any]) -> int:
        """Of a subject, or of one who has been erased."""
        name = party["subject"]
        if party["enrolled"] and (enrolled := self._writer.ids_of([name])):
            return enrolled[name]
        if not name or name not in self._erased_ids:
            self._erased_ids[name] = person = self._writer.new_id()
            self._note_name(person, name, "erased", person)
        return self._erased_ids[name]

    def _note_name(
        self,
        person: int,
        name: str,
        fate: Literal["waiting", "refused", "merged", "erased"],
        holder: int,
        old: OldCase | None = None,
    ) -> None:
        """That release let anyone take a name again, and it then stands for its latest bearer."""
        if not (name := canonical(name)):
            return
        is_passed_on = fate != "waiting" and bool(
            name in self._taken or self._writer.ids_of([name])
        )
        self._taken.add(name)
        case = old["number"] if old else None
        self._writer.books.names.add(
            [OtherName(person, name, fate, holder, case, is_passed_on=is_passed_on)]
        )

    def _last_number(self) -> int:
        """If the table's end cannot be read, the rows before it tell."""
        last = 0
        try:
            with self._database.attempt(self._reading):
                return self._reading.scalar(sql.select(sql.func.max(CASES.c.number))) or 0
        except Corruption:
            while isinstance(self._row(last + 1), sql.Row):
                last += 1
            return last + 1

    def _row(self, number: int) -> Any:
        return self._database.read_each(self._reading, CASES.c.number, [number]).get(number)

    def _latest_first(self, last: int) -> Iterator[tuple[int, OldCase | None]]:
        """A case tells what became of the people in earlier ones. None is one that is damaged."""
        for numbers in reversed(list(stretches(last))):
            rows = self._database.read_each(self._reading, CASES.c.number, numbers)
            for number in sorted(rows, reverse=True):
                try:
                    old = json.loads(codec.decode_row(present(rows[number]), "a case")[2])
                except Corruption:
                    old = None
                yield number, old

    def _waiting(self, old: OldCase) -> list[DatedRecord] | None:
        """None if any is damaged or missing."""
        if not old["waiting"]:
            return []
        own = sql.select(WAITING).where(WAITING.c.case_number == old["number"])
        try:
            with self._database.attempt(self._reading):
                rows = self._reading.execute(own.order_by(WAITING.c.number)).all()
            captures = [self._capture(old["parties"][0]["name"], row) for row in rows]
        except Corruption:
            return None
        return captures if len(captures) == old["waiting"] else None

    def _capture(self, name: str, row: Any) -> DatedRecord:
        codec.decode_row(row, what := "a waiting capture")

        def decrypted(column: str) -> bytes:
            place = f"case {row.case_number}, capture {row.number}, {column}".encode()
            return codec.decrypt(self._writer.cipher, "detail", getattr(row, column), place, what)

        template = Template(decrypted("pixels"), decrypted("digest"), tuple(row.problems.split()))
        measured = json.loads(decrypted("measurements"))
        return DatedRecord(
            Record(canonical(name), template, row.eye, measured, row.source), row.time
        )


def _suspects(parties: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Best first. An earlier case stands for those whom it has cleared."""
    return sorted((party for party in parties if not party["cleared"]), key=lambda p: -p["score"])


def _merges_in(cases: Iterator[OldCase]) -> dict[int, _Merge]:
    """Those of two subjects, by the number of their case.

    Who went was not kept. But a survivor's merges join their names as a tree, and of the two names
    in a merge, the one that went is the one further from the survivor's own. That is certain unless
    the next case towards the survivor was open already, and so may have followed this merge.
    """
    joined = defaultdict(list)
    for old in cases:
        if old["outcome"] == "merged" and not old["has_applicant"]:
            for place, party in enumerate(old["parties"]):
                joined[party["subject"], party["name"]].append((old, 1 - place))
    merges: dict[int, _Merge] = {}
    reached: list[tuple[tuple[str, str], OldCase | None]] = [
        ((survivor, name), None) for survivor, name in joined if name == survivor
    ]
    while reached:
        who, later = reached.pop()
        for old, other in joined.pop(who, ()):
            if old["number"] not in merges:
                is_certain = not later or (
                    later["number"] > old["number"] and later["opened"] >= old["settled"]
                )
                merges[old["number"]] = _Merge(other, is_certain)
                party = old["parties"][other]
                reached.append(((party["subject"], party["name"]), old))
    return merges
