"""A file that names some subjects."""

from pathlib import Path

from irisgrid.inputs.delimited import NoHeader, read_delimited
from workers.errors import UnreadableInput
from workers.reading.files import read_text


def read_subjects(path: Path) -> list[str]:
    """The column `subject` of a table or, if there is no such header, one name a line."""
    try:
        table = read_delimited(path, "subject")
        at, names = table.header.index("subject"), []
        for line in table.lines:
            if any(cell.strip() for cell in line.cells[len(table.header) :]):
                raise UnreadableInput(
                    f"{path}, row {line.number}: it has more cells than the header. Put a name "
                    "with a comma in quotes"
                )
            names += line.cells[at : at + 1]
    except NoHeader:
        names = read_text(path).split("\n")
    if not (subjects := list(dict.fromkeys(filter(None, map(str.strip, names))))):
        raise UnreadableInput(f"{path} names no subjects")
    return subjects
