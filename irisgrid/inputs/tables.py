"""A manifest's header and rows as text, whatever kind of file held them."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

#: How far down the header may stand, below titles and empty rows.
HEADER_ROWS = 20
BLANKS = {"", "-", "na", "n/a", "#n/a", "nan", "none", "null", "unknown"}
#: The one doubt that holds for a measurement as well as for a name.
ZERO_FROM_FORMULA = "which a formula gives for a blank cell: fill that cell, or type the value here"


@dataclass(frozen=True)
class Line:
    #: As a spreadsheet would number it.
    number: int
    cells: list[str]
    #: By column, why a cell's text may not be what its author typed or sees.
    doubts: dict[int, str] = field(default_factory=dict)
    #: Whether someone who opens the file does not see this row.
    hidden: bool = False


@dataclass(frozen=True)
class Table:
    #: The columns' names, each as `column_key` gives it.
    header: list[str]
    lines: Iterator[Line]
    #: Whether it was saved where commas are decimal, so that a point may group thousands.
    decimal_commas: bool = False


def column_key(name: str) -> str:
    """`Birth Year` and `birth_year` are one column."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def find_header(lines: Iterator[Line], column: str = "path") -> list[str] | None:
    """Read up to the first row with a cell of this name, if an early row has one."""
    for line in itertools.islice(lines, HEADER_ROWS):
        if column in (header := [column_key(cell) for cell in line.cells]):
            return header
    return None


def read_number(name: str, text: str, decimal_commas: bool) -> float:
    """NaN for a blank. `name` is what a ValueError calls it."""
    if text.casefold() in BLANKS:
        return math.nan
    # Where commas are decimal, a point can group thousands, and the other way round.
    grouped = r"-?[1-9]\d{0,2}[.,]\d{3}" if decimal_commas else r"-?[1-9]\d{0,2},\d{3}"
    if re.fullmatch(grouped, text):
        raise ValueError(f"{name} is {text!r}, which may or may not group thousands")
    try:
        return float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        raise ValueError(f"{name} is {text!r}, which is not a plain number") from None
