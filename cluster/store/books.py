"""All that a registry keeps beside its people: cases, other names, erasures and MOSIP's packets."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import sqlalchemy as sql

from cluster.model.capture import DatedRecord
from cluster.model.case import StoredCase
from cluster.model.names import canonical, digests_of_name
from cluster.model.packet import UncheckedReference
from cluster.model.person import ErasedName, OtherName, Withdrawal
from cluster.store import schema
from cluster.store.book import Book
from cluster.store.cipher import Cipher
from cluster.store.codec import Corruption


class _PartyLink(NamedTuple):
    case: int
    person: int


class _WaitingCapture(NamedTuple):
    case: int
    number: int
    capture: DatedRecord


class Parties(Book[_PartyLink]):
    """The index by which a person's cases are found."""

    table, kind, what, key_columns = schema.case_parties, _PartyLink, "a party to case {}", 2

    @classmethod
    def columns_of(cls, item: _PartyLink, cipher: Cipher) -> tuple[Any, ...]:
        return item

    def case_numbers(self, people: Iterable[int]) -> set[int]:
        return {link.case for link in self._find("person", people)}


class Waiting(Book[_WaitingCapture]):
    """An applicant's captures wait with their case, outside the searched gallery."""

    table, kind, what = schema.waiting_captures, _WaitingCapture, "a capture of case {}"

    @classmethod
    def columns_of(cls, item: _WaitingCapture, cipher: Cipher) -> tuple[Any, ...]:
        return item[:2]

    def of(self, case: StoredCase) -> list[DatedRecord]:
        if len(found := self._find("case_number", [case.number])) != case.waiting:
            raise Corruption(f"the captures of case {case.number} are not those that were written")
        return [one.capture for one in found]

    def keep(self, case: int, captures: Sequence[DatedRecord]) -> None:
        """In the place of any that wait with that case."""
        self.discard(case)
        self.add(_WaitingCapture(case, *numbered) for numbered in enumerate(captures, 1))


class Casebook(Book[StoredCase]):
    table, kind, what = schema.cases, StoredCase, "case {}"

    def __init__(self, connection: sql.Connection, added: Counter[str]) -> None:
        super().__init__(connection, added)
        self.parties = Parties(connection, added)

    @classmethod
    def columns_of(cls, item: StoredCase, cipher: Cipher) -> tuple[Any, ...]:
        return item.number, int(bool(item.outcome))

    def begin(self, case: StoredCase) -> None:
        self.add([case])
        self.parties.add({_PartyLink(case.number, party.person) for party in case.parties})

    def find(self, number: int) -> StoredCase | None:
        return next(iter(self._find("number", [number])), None)

    def numbered(self, numbers: Collection[int]) -> list[StoredCase]:
        """Cases that something else refers to, oldest first."""
        found = self._find("number", sorted(numbers))
        if lost := set(numbers) - {case.number for case in found}:
            raise Corruption(f"case {min(lost)} is missing")
        return found

    def of(self, people: Iterable[int]) -> list[StoredCase]:
        return self.numbered(self.parties.case_numbers(people))

    def page(self, settled: bool, after: int, limit: int) -> list[StoredCase]:
        columns = self.table.c
        return self._page(limit, columns.is_settled == int(settled), columns.number > after)


class OtherNames(Book[OtherName]):
    table, kind, what, key_columns = schema.other_names, OtherName, "a name of person {}", 2

    @classmethod
    def columns_of(cls, item: OtherName, cipher: Cipher) -> tuple[Any, ...]:
        return item.person, item.name, item.holder

    def named(self, names: Collection[str]) -> list[OtherName]:
        """Earlier bearers of a name come first."""
        return self._find("name", {*names, *map(canonical, names)})

    def borne_by(self, people: Iterable[int]) -> list[OtherName]:
        return self._find("person", people)

    def held_by(self, people: Iterable[int]) -> list[OtherName]:
        return self._find("holder", people)


class ErasedNames(Book[ErasedName]):
    """With a key, no one without it can test a guessed name against these."""

    table, kind, what = schema.erased_names, ErasedName, "the mark of an erased subject"

    @classmethod
    def columns_of(cls, item: ErasedName, cipher: Cipher) -> tuple[Any, ...]:
        return (_keyed(item.digest, cipher),)

    def with_digests(self, digests: Iterable[int]) -> dict[int, ErasedName]:
        found = self._find("digest", {_keyed(digest, self._cipher) for digest in digests})
        return {mark.digest: mark for mark in found}

    def of(self, names: Iterable[str]) -> dict[str, ErasedName]:
        """The marks that are in force."""
        spellings = [(name, digest) for name in names for digest in digests_of_name(name)]
        found = self.with_digests(digest for _, digest in spellings)
        marks = ((name, found.get(digest)) for name, digest in spellings)
        return {name: mark for name, mark in marks if mark and mark.state != "lifted"}


class Withdrawals(Book[Withdrawal]):
    table, kind, what = schema.withdrawals, Withdrawal, "the record of erasure {}"

    def __init__(self, connection: sql.Connection, added: Counter[str]) -> None:
        super().__init__(connection, added)
        #: Those of this transaction, and the one before them.
        self.appended: list[Withdrawal] = []
        self.last_before: Withdrawal | None = None

    @classmethod
    def columns_of(cls, item: Withdrawal, cipher: Cipher) -> tuple[Any, ...]:
        return (item.number,)

    def append(self, withdrawal: Withdrawal) -> None:
        """Under the next number."""
        if not self.appended and (row := self._connection.execute(_LAST_WITHDRAWAL).first()):
            self.last_before = self.decode(self._cipher, row)
        last = self.appended[-1] if self.appended else self.last_before
        self.appended.append(replace(withdrawal, number=last.number + 1 if last else 1))
        self.add(self.appended[-1:])

    def starting_at(self, number: int) -> list[Withdrawal]:
        rows = self._connection.execute(_WITHDRAWALS_FROM, {"number": number})
        return [self.decode(self._cipher, row) for row in rows.all()]


class Packets(Book[UncheckedReference]):
    table, kind, what = schema.unchecked, UncheckedReference, "the unchecked reference {}"

    @classmethod
    def columns_of(cls, item: UncheckedReference, cipher: Cipher) -> tuple[Any, ...]:
        return item.reference, item.packet

    def named(self, references: Collection[str]) -> list[UncheckedReference]:
        return self._find("reference", references)

    def of_packet(self, packet: str) -> list[UncheckedReference]:
        return self._find("packet", [packet])

    def after(self, reference: str, limit: int) -> list[UncheckedReference]:
        return self._page(limit, self.table.c.reference > reference)


class Books:
    def __init__(self, connection: sql.Connection) -> None:
        #: How many rows each table has gained in this transaction.
        self.added = added = Counter[str]()
        self.cases, self.waiting = Casebook(connection, added), Waiting(connection, added)
        self.names, self.erased = OtherNames(connection, added), ErasedNames(connection, added)
        self.withdrawals, self.packets = Withdrawals(connection, added), Packets(connection, added)
        #: Those whose first column is a case's number, and then the others.
        self.of_cases: list[Book[Any]] = [self.cases, self.cases.parties, self.waiting]
        self.others: list[Book[Any]] = [self.names, self.erased, self.withdrawals, self.packets]


#: By the names of their tables.
BOOKS: dict[str, type[Book[Any]]] = {kind.table.name: kind for kind in Book.__subclasses__()}
_LAST_WITHDRAWAL = sql.select(schema.withdrawals).where(
    schema.withdrawals.c.number
    == sql.select(sql.func.max(schema.withdrawals.c.number)).correlate(None).scalar_subquery()
)
_WITHDRAWALS_FROM = (
    sql.select(schema.withdrawals)
    .where(schema.withdrawals.c.number >= sql.bindparam("number"))
    .order_by(schema.withdrawals.c.number)
)


def _keyed(digest: int, cipher: Cipher) -> int:
    return int.from_bytes(cipher.keyed(digest.to_bytes(8))[:8]) % 2**63
