"""Bringing over earlier formats' marks of erasure, and MOSIP's unchecked references."""

import sqlalchemy as sql

from cluster.model.names import digests_of_name
from cluster.model.packet import UncheckedReference
from cluster.model.person import Withdrawal
from cluster.store import schema
from cluster.store.upgrade import format_2
from cluster.store.upgrade.old_people import set_aside
from cluster.store.writer import Writer

MARKS, PACKETS = set_aside(format_2.erased_names), set_aside(format_2.unchecked)


def move_packets(writer: Writer) -> None:
    rows = writer.transaction.execute(sql.select(PACKETS)).all()
    writer.books.packets.add(UncheckedReference(*row) for row in rows)


def old_marks(writer: Writer) -> set[int]:
    return set(writer.transaction.scalars(sql.select(MARKS.c.digest)))


def mark_the_erased(writer: Writer, digests: set[int]) -> None:
    """Earlier releases let an erased name be enrolled again, and kept its mark.

    They did not note who was forgotten, but such a name is in no event.
    """
    if not digests:
        return
    for person in writer.everyone():
        digests -= digests_of_name(person.name)
    links, newest = schema.event_names.c, writer.state().newest
    for number, digest in enumerate(sorted(digests), 1):
        naming = sql.select(links.number).where(links.digest == digest).limit(1)
        forgotten = not writer.transaction.scalar(naming)
        # Each copy of the gallery gives it the same id.
        key = f"{digest:x}-{'forgotten' if forgotten else 'erased'}"
        withdrawal = Withdrawal(number, key, (digest,), forgotten=forgotten, newest=newest)
        writer.books.withdrawals.add([withdrawal])
        writer.books.erased.add(withdrawal.marks)
