"""The MOSIP references whose irises could not be checked, and what a person decided of each."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Literal

import sqlalchemy as sql

from cluster.store.schema import unchecked

#: The packet holds no iris, or only rejected images, or irises too poor to have found their mates.
Problem = Literal["no_iris", "unusable", "too_poor"]
Decision = Literal["waiting", "passed", "refused"]


@dataclass(frozen=True)
class UncheckedReference:
    reference: str
    #: A digest of the person's samples. MOSIP sends them again and again, under new references.
    packet: str
    problem: Problem
    #: The problem in words.
    reason: str
    #: ISO 8601, in UTC.
    time: str
    decision: Decision = "waiting"
    decided_by: str | None = None
    note: str | None = None


class UncheckedReferences:
    def __init__(self, connection: sql.Connection) -> None:
        self._execute = connection.execute

    def named(self, references: Collection[str]) -> list[UncheckedReference]:
        return self._first(len(references), unchecked.c.reference.in_(references))

    def one_of_packet(self, packet: str) -> UncheckedReference | None:
        return next(iter(self._first(1, unchecked.c.packet == packet)), None)

    def after(self, reference: str, count: int) -> list[UncheckedReference]:
        return self._first(count, unchecked.c.reference > reference)

    def put(self, entry: UncheckedReference) -> None:
        self.remove(entry.reference)
        self._execute(sql.insert(unchecked), asdict(entry))

    def decide(
        self, packet: str, decision: Decision, decided_by: str | None, note: str | None
    ) -> None:
        change = sql.update(unchecked).where(unchecked.c.packet == packet)
        self._execute(change.values(decision=decision, decided_by=decided_by, note=note))

    def remove(self, reference: str) -> bool:
        removal = sql.delete(unchecked).where(unchecked.c.reference == reference)
        return bool(self._execute(removal).rowcount)

    def _first(self, count: int, condition: sql.ColumnElement[bool]) -> list[UncheckedReference]:
        query = sql.select(unchecked).where(condition).order_by(unchecked.c.reference).limit(count)
        return [UncheckedReference(*row) for row in self._execute(query)]
