"""CSV and tab-separated text, as people and spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

from irisgrid.inputs.tables import Line, Table, find_header
from workers.errors import UnreadableInput
from workers.reading.files import read_text

DELIMITERS = ",;\t|"
_FILE_NAME = re.compile(r".*\w\.[A-Za-z]\w{1,4}")
_STRAY_QUOTE = 'it has a stray quote ("): remove it, or put the cell in quotes and double it'


class NoHeader(UnreadableInput):
    """The file is text, but no early row has the column that is looked for."""


def read_delimited(path: Path, column: str = "path") -> Table:
    """The delimiter is the one under which a header with this column is found."""
    not_utf8 = UnreadableInput(f"{path} is not UTF-8 text: save it as CSV UTF-8")
    try:
        text = read_text(path)
    except UnicodeDecodeError:
        raise not_utf8 from None
    for delimiter in DELIMITERS:
        lines = _lines(text, delimiter, path)
        try:
            if header := find_header(lines, column):
                checked = _refuse_swallowed_rows(lines, delimiter, header.index(column), path)
                return Table(header, checked, decimal_commas=delimiter == ";")
        except UnreadableInput:
            # Sound quotes look stray under the wrong delimiter.
            if re.search(
                rf'[{delimiter}][" ]*{column}\b|\b{column}[" ]*[{delimiter}]', text, re.IGNORECASE
            ):
                raise
    # UTF-16 with no byte-order mark can be valid UTF-8, with a zero beside each letter.
    if "\0" in text:
        raise not_utf8
    raise NoHeader(f"{path} has no header row with a column {column!r}")


def _lines(text: str, delimiter: str, path: Path) -> Iterator[Line]:
    rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 1
    try:
        for cells in rows:
            yield Line(number, cells)
            number += 1
    except csv.Error as error:
        # A quote that is never closed also shows as a cell that is too long.
        cause = _STRAY_QUOTE if '"' in text else error
        raise UnreadableInput(f"cannot read {path}, row {number}: {cause}") from None


def _refuse_swallowed_rows(
    lines: Iterator[Line], delimiter: str, path_column: int, path: Path
) -> Iterator[Line]:
    """Two stray quotes are valid CSV, in which the rows between them are part of one cell."""
    for line in lines:
        # A note may run over several lines too, but then only one of them has a path.
        parts = delimiter.join(line.cells).split("\n")
        rows = [cells for part in parts if len(cells := part.split(delimiter)) > path_column]
        if sum(bool(_FILE_NAME.fullmatch(cells[path_column].strip())) for cells in rows) > 1:
            raise UnreadableInput(f"cannot read {path}, row {line.number}: {_STRAY_QUOTE}")
        yield line
