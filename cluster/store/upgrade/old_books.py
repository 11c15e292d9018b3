"""Bringing over what format 2 kept beside its people: cases, marks of erasure and packets."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import sqlalchemy as sql

from cluster.model.capture import DatedRecord, Record
from cluster.model.case import Party, StoredCase
from cluster.model.names import ERASED, digests_of_name
from cluster.model.packet import UncheckedReference
from cluster.model.person import ErasedName, OtherName, Withdrawal
from cluster.store import codec, schema
from cluster.store.codec import Corruption
from cluster.store.database import stretches
from cluster.store.upgrade import format_2
from cluster.store.upgrade.old_people import set_aside
from cluster.store.writer import Writer
from workers.template.template import Template

CASES, WAITING = set_aside(format_2.cases), set_aside(format_2.waiting_captures)
MARKS, PACKETS = set_aside(format_2.erased_names), set_aside(format_2.unchecked)


def move_packets(writer: Writer) -> None:
    rows = writer.transaction.execute(sql.select(PACKETS)).all()
    writer.books.packets.add(UncheckedReference(*row) for row in rows)


def old_marks(writer: Writer) -> set[int]:
    return set(writer.transaction.scalars(sql.select(MARKS.c.digest)))


def mark_the_erased(writer: Writer, digests: set[int]) -> None:
    """Earlier releases let an erased name be enrolled again, and kept its mark."""
    if not digests:
        return
    for person in writer.everyone():
        digests -= digests_of_name(person.name)
    links, newest = schema.event_names.c, writer.state().newest
    for number, digest in enumerate(sorted(digests), 1):
        is_named = writer.transaction.scalar(
            sql.select(links.number).where(links.digest == digest).limit(1)
        )
        writer.books.erased.add([ErasedName(digest, "erased" if is_named else "forgotten")])
        # Each copy of the gallery gives it the same id.
        own = Withdrawal(number, f"{digest:x}", (digest,), (), not is_named, newest)
        writer.books.withdrawals.add([own])


class CaseMover:
    """Format 2 knew a case's people by name, and rewrote those names after each merge."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        #: The ids given to those who are not enrolled, by name.
        self._gone: dict[str, int] = {}
        #: The id of each case's applicant, and the names that later merges have ended.
        self._applicants: dict[int, int] = {}
        self._merged: set[str] = set()

    def move(self) -> Iterator[int]:
        """Yield the numbers of the cases that are damaged."""
        connection = self._writer.transaction
        last = connection.scalar(sql.select(sql.func.max(CASES.c.number))) or 0
        self._writer.reserve_case_numbers(last)
        # Latest first, as a case tells what became of the people in earlier ones.
        for numbers in reversed(list(stretches(last))):
            query = sql.select(CASES).where(CASES.c.number.between(numbers[0], numbers[-1]))
            for row in connection.execute(query.order_by(CASES.c.number.desc())).all():
                with suppress(Corruption):
                    old = json.loads(codec.decode_row(row, "")[2])
                    self._move(old, list(self._waiting(old)))
                    continue
                yield row.number

    def _move(self, old: dict[str, Any], waiting: list[DatedRecord]) -> None:
        first, *others = old["parties"]
        suspects = sorted((p for p in others if not p["cleared"]), key=lambda p: -p["score"])
        parties = [self._party(old, party) for party in (first, *suspects)]
        if old["has_applicant"] and not first["enrolled"]:
            parties[0] = replace(parties[0], person=self._applicant(old, first["name"]))
        self._applicants[old["number"]] = parties[0].person
        kept = self._merge(old, [first, *suspects], parties) if old["outcome"] == "merged" else None
        fields = {k: v for k, v in old.items() if k != "parties"}
        distinct = tuple({party.person: party for party in reversed(parties[1:])}.values())[::-1]
        self._writer.books.cases.begin(
            StoredCase(parties=(parties[0], *distinct), merged_into=kept, **fields)
        )
        self._writer.books.waiting.keep(old["number"], waiting)

    def _party(self, old: dict[str, Any], party: dict[str, Any]) -> Party:
        subject = party["subject"]
        found = self._writer.people_named([subject]).get(subject) if party["enrolled"] else None
        # A settled case shows the names that it was opened with, and an open one today's.
        name = party["name"] if old["outcome"] or not found else found.name
        is_applicant = old["has_applicant"] and party is old["parties"][0] and not party["enrolled"]
        person = found.id if found else 0 if is_applicant else self._erased(subject)
        match = (party[field] for field in ("eye", "score", "rotation_deg", "orientation"))
        return Party(person, name or ERASED, *match)

    def _applicant(self, old: dict[str, Any], name: str) -> int:
        if old["outcome"] == "distinct" and old["next_case"] in self._applicants:
            return self._applicants[old["next_case"]]
        if old["outcome"] not in (None, "refused"):
            return self._erased(old["parties"][0]["subject"])
        person = self._writer.new_id()
        if name:
            fate: Any = old["outcome"] or "waiting"
            self._writer.books.names.add([OtherName(person, name, fate, person, old["number"])])
        return person

    def _merge(self, old: dict[str, Any], given: list[Any], parties: list[Party]) -> int:
        """Give the one who went an id and a name of their own, and return the other's id."""
        survivor = given[0]["subject"]
        both = [n for n, party in enumerate(given) if party["subject"] == survivor]
        stayed = [n for n in both if given[n]["name"] in {survivor, *self._merged}]
        went = 0 if old["has_applicant"] or stayed[:1] != [0] else 1
        holder, name = parties[went].person, given[went]["name"]
        parties[went] = replace(parties[went], person=self._writer.new_id())
        self._merged.add(name)
        alias = OtherName(parties[went].person, name or ERASED, "merged", holder, old["number"])
        self._writer.books.names.add([alias] if name else [])
        return holder

    def _erased(self, name: str) -> int:
        if not name:
            return self._writer.new_id()
        if name not in self._gone:
            self._gone[name] = person = self._writer.new_id()
            self._writer.books.names.add([OtherName(person, name, "erased", person)])
        return self._gone[name]

    def _waiting(self, old: dict[str, Any]) -> Iterable[DatedRecord]:
        own = sql.select(WAITING).where(WAITING.c.case_number == old["number"])
        rows = self._writer.transaction.execute(own.order_by(WAITING.c.number)).all()
        if len(rows) != old["waiting"]:
            raise Corruption
        for row in rows:
            codec.decode_row(row, "")
            place = f"case {row.case_number}, capture {row.number}, "
            digest, measured, pixels = (
                codec.decrypt(
                    self._writer.cipher, "detail", getattr(row, c), f"{place}{c}".encode(), ""
                )
                for c in ("digest", "measurements", "pixels")
            )
            template = Template(pixels, digest, tuple(row.problems.split()))
            name = old["parties"][0]["name"]
            yield DatedRecord(
                Record(name, template, row.eye, json.loads(measured), row.source), row.time
            )
