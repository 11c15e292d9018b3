"""Excel workbooks."""

import bisect
import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import openpyxl
from defusedxml import ElementTree
from openpyxl.worksheet.cell_range import CellRange

from irisgrid.inputs.tables import ZERO_FROM_FORMULA, Line, Table, find_header
from workers.errors import UnreadableInput
from workers.reading.files import open_input

#: Limits on a workbook once it is unpacked. A row of five cells is about 15 XML elements.
MAX_BYTES = 64 * 2**20
MAX_ELEMENTS = 1_000_000
#: Its styles are held in memory whole, at far more an element than cells are.
MAX_STYLE_ELEMENTS = 200_000
#: Cells that are left out before a filled one count too, as does each row.
MAX_CELLS = 5_000_000
#: Excel keeps 15 digits of a number, and replaces the rest with zeros.
_FIRST_INEXACT = 10**15
#: As a number, or as the text that a function such as TEXT makes of it.
_ZERO = re.compile(r"\s*0+([.,]0+)?\s*")
#: In points. A lower row shows nothing.
_LEAST_HEIGHT = 1


@dataclass
class _Layout:
    """What a sheet says of its rows and ranges, apart from the cells' values."""

    hidden_rows: set[int] = field(default_factory=set)
    merged: list[CellRange] = field(default_factory=list)
    #: Each is filled by one formula, which only its first cell holds.
    arrays: list[CellRange] = field(default_factory=list)


def read_workbook(path: Path) -> Table:
    """The one visible sheet that has a header."""
    try:
        # openpyxl warns of each feature that it would lose in saving.
        with warnings.catch_warnings(action="ignore"):
            return _read_sheet(_unpack(path), path)
    except (UnreadableInput, OSError):
        raise
    except Exception as error:
        # openpyxl has no error of its own for damage: it raises whatever its parsing meets.
        raise UnreadableInput(
            f"{path} is damaged, has a password or is no .xlsx workbook ({error}): "
            "save it again, or as CSV UTF-8"
        ) from None


def _unpack(path: Path) -> io.BytesIO:
    """The same archive without compression. The sizes that an archive declares may be false."""
    unpacked, size, elements = io.BytesIO(), 0, 0
    with (
        open_input(path) as packed,
        zipfile.ZipFile(packed) as archive,
        zipfile.ZipFile(unpacked, "w") as copy,
    ):
        for member in archive.infolist():
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError("it is packed in a way that workbooks are not")
            with archive.open(member) as file:
                data = file.read(MAX_BYTES + 1 - size)
            size += len(data)
            _limit(path, size, MAX_BYTES, "bytes when unpacked")
            # Every element opens with `<`, and at most half of those close one.
            count = max(data.count(b"<") - data.count(b"</"), data.count(b"<") // 2)
            elements += count
            _limit(path, elements, MAX_ELEMENTS, "XML elements")
            if member.filename == "xl/styles.xml":
                _limit(path, count, MAX_STYLE_ELEMENTS, "XML elements of style")
            copy.writestr(member.filename, data)
    return unpacked


def _limit(path: Path, amount: int, most: int, unit: str) -> None:
    if amount > most:
        raise UnreadableInput(f"{path} has over {most:,} {unit}: save the list as CSV UTF-8")


def _read_sheet(archive: io.BytesIO, path: Path) -> Table:
    results, formulas = (
        openpyxl.load_workbook(archive, read_only=True, data_only=data_only, keep_links=False)
        for data_only in (True, False)
    )
    tables = {}
    for sheet in results.worksheets:
        lines = _lines(sheet, formulas[sheet.title], path)
        if sheet.sheet_state == "visible" and (header := find_header(lines)):
            tables[sheet.title] = header, lines
    if not tables:
        raise UnreadableInput(f"{path} has no sheet with a header row that has a column 'path'")
    if len(tables) > 1:
        raise UnreadableInput(f"{path} has a list on each of the sheets {list(tables)}: keep one")
    [(title, (header, lines))] = tables.items()
    layout = _layout(results[title])
    filled = [
        replace(line, hidden=line.number in layout.hidden_rows) for line in lines if any(line.cells)
    ]
    _doubt_zeros(filled, layout.arrays, path)
    _fill_down(filled, layout.merged, path)
    return Table(header, iter(filled))


def _layout(sheet: Any) -> _Layout:
    """openpyxl gives this only with a whole sheet in memory, and makes a cell for each place."""
    layout, number = _Layout(), 0
    with sheet._get_source() as xml:
        for _, element in ElementTree.iterparse(xml):
            tag = element.tag.rpartition("}")[2]
            if tag == "row":
                number = int(float(element.get("r", number + 1)))
                # A filter and a collapsed group set `hidden` too.
                hidden = element.get("hidden") in ("1", "true")
                if hidden or float(element.get("ht", _LEAST_HEIGHT)) < _LEAST_HEIGHT:
                    layout.hidden_rows.add(number)
            elif tag == "mergeCell":
                layout.merged.append(CellRange(element.get("ref")))
            elif tag == "f" and element.get("t") in ("array", "dataTable") and element.get("ref"):
                layout.arrays.append(CellRange(element.get("ref")))
            element.clear()
    return layout


def _doubt_zeros(lines: list[Line], arrays: list[CellRange], path: Path) -> None:
    """Past its first cell, an array formula's results are saved as if they had been typed."""
    numbers, cells = [line.number for line in lines], 0
    for area in arrays:
        top, end = bisect.bisect_left(numbers, area.min_row), bisect.bisect(numbers, area.max_row)
        cells += (end - top) * area.size["columns"]
        _limit(path, cells, MAX_CELLS, "cells")
        for line in lines[top:end]:
            for column in range(area.min_col - 1, min(area.max_col, len(line.cells))):
                if _ZERO.fullmatch(line.cells[column]):
                    line.doubts[column] = ZERO_FROM_FORMULA


def _fill_down(lines: list[Line], merged: list[CellRange], path: Path) -> None:
    """Give each line the values of the merged cells that cover it, which only their first has.

    A cell that is merged sideways belongs to its first column. `lines` has no header and no empty
    rows, so a tall header is not repeated, and an empty row stays empty.
    """
    numbers, cells = [line.number for line in lines], 0
    for area in merged:
        top, end = bisect.bisect_left(numbers, area.min_row), bisect.bisect(numbers, area.max_row)
        if top == end or numbers[top] != area.min_row:
            continue
        cells += (end - top) * area.min_col
        _limit(path, cells, MAX_CELLS, "cells")
        for line in lines[top + 1 : end]:
            _copy_cell(lines[top], line, area.min_col - 1)


def _copy_cell(source: Line, target: Line, column: int) -> None:
    target.cells.extend([""] * (column + 1 - len(target.cells)))
    target.cells[column] = source.cells[column] if column < len(source.cells) else ""
    target.doubts.pop(column, None)
    if column in source.doubts:
        target.doubts[column] = source.doubts[column]


def _lines(results: Any, formulas: Any, path: Path) -> Iterator[Line]:
    """Two views of one sheet: with the saved results of its formulas, and with the formulas."""
    # Some programs declare too small a sheet, which would hide rows.
    results.reset_dimensions()
    formulas.reset_dimensions()
    cells = 0
    for number, (row, written) in enumerate(zip(results.rows, formulas.rows, strict=True), 1):
        cells += 1 + len(row)
        _limit(path, cells, MAX_CELLS, "cells")
        read = list(map(_text, row, written))
        doubts = {column: doubt for column, (_, doubt) in enumerate(read) if doubt}
        doubts |= {
            column: ZERO_FROM_FORMULA
            for column, ((text, _), cell) in enumerate(zip(read, written, strict=True))
            if cell.data_type == "f" and _ZERO.fullmatch(text)
        }
        yield Line(number, [text for text, _ in read], doubts)


def _text(cell: Any, written: Any) -> tuple[str, str | None]:
    """A cell as text, and why that text cannot be trusted as a name, if so."""
    value = cell.value
    if value is None:
        # A result that is empty text has a type of its own.
        if written.data_type == "f" and cell.data_type == "n":
            return "=(no saved result)", "a formula: open the workbook and save it again"
        return "", None
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        return str(value), "a date or a time: format the column as text, and type it again"
    if isinstance(value, bool):
        return str(value).upper(), None
    if isinstance(value, str):
        return value, None
    text = str(int(value) if value == int(value) else value)
    if abs(value) >= _FIRST_INEXACT:
        return text, "a number too long for Excel: format the column as text, and type it again"
    if set(cell.number_format) == {"0"} and text.isdigit():
        return text.zfill(len(cell.number_format)), None
    if cell.number_format not in ("General", "@"):
        return text, f"a number shown as {cell.number_format}: format the column as text"
    return text, None
