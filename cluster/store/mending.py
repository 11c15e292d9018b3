"""Making a gallery agree with itself again, once its damaged rows have been left out."""

from cluster.model.names import digests_of_name
from cluster.model.person import ErasedName
from cluster.store.writer import Writer


def mend(writer: Writer) -> None:
    books = writer.books
    stranded = (n for n in books.names if n.case and not books.cases.find(n.case))
    books.names.remove([name for name in stranded if name.fate != "merged"])
    books.erased.add(_lost_marks(writer))
    writer.events.take_turn()
    writer.events.fill_gaps()
    writer.recount()


def _lost_marks(writer: Writer) -> list[ErasedName]:
    """Each erasure has a record of its own, which says what marks it left."""
    marks: dict[int, ErasedName] = {}
    for withdrawal in writer.books.withdrawals:
        for mark in withdrawal.marks:
            if marks.get(mark.digest) != ErasedName(mark.digest, "forgotten"):
                marks[mark.digest] = mark
    lost = marks.keys() - writer.books.erased.with_digests(marks).keys()
    for person in writer.everyone() if lost else ():
        for digest in digests_of_name(person.name) & lost:
            marks[digest] = ErasedName(digest, "lifted")
    return [marks[digest] for digest in lost]
