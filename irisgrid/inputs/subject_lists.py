"""A file that names some subjects."""

import csv
from pathlib import Path

from irisgrid.inputs.delimited import DELIMITERS
from irisgrid.inputs.tables import column_key
from workers.errors import UnreadableInput


def read_subjects(path: Path) -> list[str]:
    """One name a line, or the column `subject` of a table whose first line is its header."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise UnreadableInput(f"{path} is not UTF-8 text: save it as CSV UTF-8")
    names = lines = [line for line in text.split("\n") if line.strip()]
    for delimiter in DELIMITERS:
        header, *rows = [*csv.reader(lines, delimiter=delimiter)] or [[]]
        if "subject" in (keys := [column_key(cell) for cell in header]):
            # With one column, a comma is part of a name.
            at, alone = keys.index("subject"), len(keys) == 1
            names = [delimiter.join(r) if alone else r[at] for r in rows if len(r) > at]
            break
    if not (subjects := list(dict.fromkeys(filter(None, map(str.strip, names))))):
        raise UnreadableInput(f"{path} names no subjects")
    return subjects
