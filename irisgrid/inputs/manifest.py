"""Manifests: tables of images, with what is known about each."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from irisgrid.inputs.delimited import read_delimited
from irisgrid.inputs.names import eyes_of_files
from irisgrid.inputs.samples import Sample
from irisgrid.inputs.tables import BLANKS, ZERO_FROM_FORMULA, Line, Table, column_key, read_number
from workers.errors import UnreadableInput
from workers.label import EYES, Eye

TEXT_SUFFIXES = {".csv", ".tsv", ".txt"}
WORKBOOK_SUFFIXES = {".xlsx", ".xlsm"}
#: Spreadsheets that are not read, but are not to be mistaken for images either.
OTHER_SUFFIXES = {".xls", ".xlsb", ".ods", ".fods", ".numbers"}
MANIFEST_SUFFIXES = TEXT_SUFFIXES | WORKBOOK_SUFFIXES | OTHER_SUFFIXES

#: These spellings of blanks are people's names too.
_NAMES = {"Na", "Nan", "Null"}
#: Excel's errors in its several languages, a column too narrow to show, and LibreOffice's errors.
_ERROR_VALUE = re.compile(
    r"#(\D+[!?]|\D+/(\D+|0!?)|NV|YOK|HIÁNYZIK|GETTING_DATA|NENÍ_K_DISPOZICI|#+)|Err:\d{3}",
    re.IGNORECASE,
)
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)


@dataclass(frozen=True)
class Row:
    sample: Sample
    #: Rows that share this are one search.
    probe: str = ""


def read_manifest(
    path: Path, required: Sequence[str], measures: Sequence[str], grouped_by: str | None = None
) -> Iterator[Row]:
    """Read the `measures` that the manifest has. It must have a path and the `required` columns.

    `grouped_by` is the column that will say which rows are one person: `subject` or `probe`.
    """
    table = _read_table(path)
    if missing := [name for name in required if column_key(name) not in table.header]:
        raise UnreadableInput(f"{path} has no column {missing[0]!r}; it has {table.header}")
    for name in ("path", "subject", "eye", "probe", *measures):
        if table.header.count(column_key(name)) > 1:
            raise UnreadableInput(f"{path} has two columns named {name!r}")
    filled = (line for line in table.lines if any(cell.strip() for cell in line.cells))
    rows = [_row(path, table, line, measures, grouped_by) for line in filled]
    if "eye" not in table.header:
        eyes = eyes_of_files([(Path(str(row.sample.image)), row.sample.subject) for row in rows])
        rows = [
            replace(row, sample=replace(row.sample, eye=eye))
            for row, eye in zip(rows, eyes, strict=True)
        ]
    return iter(rows)


def _read_table(path: Path) -> Table:
    suffix = path.suffix.lower()
    if suffix in OTHER_SUFFIXES:
        raise UnreadableInput(f"{path} is a {suffix} spreadsheet: save it as .xlsx or CSV UTF-8")
    try:
        if suffix in WORKBOOK_SUFFIXES:
            # openpyxl is slow to import, and few runs need it.
            from irisgrid.inputs.workbook import read_workbook

            return read_workbook(path)
        return read_delimited(path)
    except OSError as error:
        raise UnreadableInput(f"cannot read {path}: {error}") from None


def _row(
    path: Path, table: Table, line: Line, measures: Sequence[str], grouped_by: str | None
) -> Row:
    fields = dict(zip(table.header, (cell.strip() for cell in line.cells), strict=False))
    name, subject = fields.get("path", ""), fields.get("subject") or None
    image = path.parent / name.replace("\\", "/")
    # A row whose own `probe` is at fault belongs to no search but its own.
    probe = ""
    try:
        if grouped_by and fields.get(grouped_by):
            doubt = line.doubts.get(table.header.index(grouped_by))
            _require_name(grouped_by, fields[grouped_by], doubt)
        probe = fields.get("probe", "")
        if line.hidden:
            raise ValueError(
                "it is hidden, filtered out or in a collapsed group: show the row, or delete it"
            )
        if any(cell.strip() for cell in line.cells[len(table.header) :]):
            raise ValueError("it has more cells than the header")
        if not name:
            raise ValueError("the path is blank")
        if grouped_by == "subject" and not subject:
            raise ValueError("it has no subject")
        _require_no_formula_zero(table, line, measures)
        numbers = {
            m: read_number(m, fields.get(column_key(m), ""), table.decimal_commas) for m in measures
        }
        known = {measure: value for measure, value in numbers.items() if not math.isnan(value)}
        sample = Sample(image, subject, _eye(fields.get("eye", "")), known, name)
    except ValueError as error:
        sample = Sample(image, subject, name=name, problem=f"{path}, row {line.number}: {error}")
    return Row(sample, probe)


def _require_name(column: str, text: str, doubt: str | None) -> None:
    """Refuse what a spreadsheet writes in place of a name, as different people would share it."""
    if _ERROR_VALUE.fullmatch(text):
        doubt = "a spreadsheet's error value: correct the cell"
    elif _ROUNDED.fullmatch(text):
        doubt = "a number that a spreadsheet has rounded: import the original column as text"
    elif (text.casefold() in BLANKS and text not in _NAMES) or text in ("?", "FALSE"):
        doubt = "a mark for a missing value: write a name, or leave the cell empty"
    elif "\n" in text or (text.endswith('"') and text.count('"') == 1):
        doubt = "text with a stray quote or line break: remove it"
    if doubt:
        raise ValueError(f"the {column} is {text!r}, {doubt}")


def _require_no_formula_zero(table: Table, line: Line, measures: Sequence[str]) -> None:
    doubts = {key: line.doubts.get(column) for column, key in enumerate(table.header)}
    for measure in measures:
        if doubts.get(column_key(measure)) == ZERO_FROM_FORMULA:
            raise ValueError(f"{measure} is 0, {ZERO_FROM_FORMULA}")


def _eye(text: str) -> Eye | None:
    if text.casefold() not in EYES.keys() | BLANKS:
        raise ValueError(f"the eye is {text!r}; write left, right, L or R, or leave it blank")
    return EYES.get(text.casefold())
