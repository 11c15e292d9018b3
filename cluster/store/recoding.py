"""Rows of one gallery as another is to keep them, when the two have different ciphers."""

from collections.abc import Mapping, Sequence
from typing import Any

from cluster.store import codec, schema
from cluster.store.books import BOOKS
from cluster.store.cipher import Cipher
from cluster.store.codec import Row


def recoded(
    rows: Mapping[str, Sequence[Any]], source: Cipher, target: Cipher
) -> dict[str, list[Row]]:
    """Both are by the name of their table. A capture comes with its strip."""
    copied = {table: [row._asdict() for row in some] for table, some in rows.items()}
    if source is target:
        return copied
    people, captures, strips = (t.name for t in (schema.people, schema.captures, schema.strips))
    both = [
        _capture(*pair, source, target)
        for pair in zip(rows.get(captures, ()), rows.get(strips, ()), strict=True)
    ]
    # What a keyed fingerprint was of cannot be told, so a repeat is then known by its id alone.
    for row in copied.get(schema.history.name, ()):
        row["fingerprint"] = (
            None if source else row["fingerprint"] and target.keyed(row["fingerprint"])
        )
    for table in rows.keys() & BOOKS.keys():
        book = BOOKS[table]
        copied[table] = [book.encode(target, book.decode(source, row)) for row in rows[table]]
    return copied | {
        people: [
            codec.person_row(target, *codec.decode_person(source, row))
            for row in rows.get(people, ())
        ],
        captures: [capture for capture, _ in both],
        strips: [strip for _, strip in both],
    }


def _capture(row: Any, strip_row: Any, source: Cipher, target: Cipher) -> tuple[Row, Row]:
    capture = codec.decode_capture(source, row)
    strip = codec.decode_strip(
        source, row.record, row.person, row.strip_checksum, capture.pose, strip_row.pixels
    )
    return codec.encode_capture(target, capture, codec.sketch_in(source, row), strip)
