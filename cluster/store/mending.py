"""Making a gallery agree with itself again, once its damaged rows have been left out."""

from cluster.store.writer import Writer


def mend(writer: Writer) -> None:
    books = writer.books
    stranded = (n for n in books.names if n.case and not books.cases.find(n.case))
    books.names.remove([name for name in stranded if name.fate != "merged"])
    marks = {mark.digest: mark for one in books.withdrawals for mark in one.marks}
    held = books.erased.with_digests(marks)
    books.erased.add(mark for mark in marks.values() if mark.digest not in held)
    writer.events.take_turn()
    writer.events.fill_gaps()
    writer.recount()
