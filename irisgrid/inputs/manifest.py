"""CSV manifests, as people and spreadsheets save them."""

import csv
import io
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from irisgrid.inputs.samples import Sample
from workers.errors import UnreadableInput
from workers.eyes import EYES, Eye

BLANKS = {"", "-", "na", "n/a", "#n/a", "nan", "none", "null", "unknown"}
#: How far down the header may stand, below titles and empty rows.
HEADER_ROWS = 20


@dataclass(frozen=True)
class Row:
    sample: Sample
    #: Rows that share this are one search.
    probe: str


def read_manifest(path: Path, required: Sequence[str], measures: Sequence[str]) -> Iterator[Row]:
    """Read the `measures` that the manifest has. It must have a path and the `required` columns."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        delimiter, rows, header = _find_header(text, path)
        if missing := [name for name in required if _key(name) not in header]:
            raise UnreadableInput(f"{path} has no column {missing[0]!r}; it has {header}")
        for name in ("path", "subject", "eye", "probe", *measures):
            if header.count(_key(name)) > 1:
                raise UnreadableInput(f"{path} has two columns named {name!r}")
        for number, cells in rows:
            if any(cell.strip() for cell in cells):
                yield _row(path, number, header, cells, measures, delimiter)
    except UnicodeDecodeError:
        raise UnreadableInput(f"{path} is not UTF-8 text: save it as CSV UTF-8") from None
    except (OSError, csv.Error) as error:
        raise UnreadableInput(f"cannot read {path}: {error}") from None


def _key(name: str) -> str:
    return name.strip().casefold()


def _find_header(text: str, path: Path) -> tuple[str, Iterator[tuple[int, list[str]]], list[str]]:
    """The delimiter is the one under which some early row has a cell named `path`."""
    for delimiter in ",;\t|":
        rows = enumerate(
            csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True),
            1,
        )
        with suppress(csv.Error):
            for _, cells in itertools.islice(rows, HEADER_ROWS):
                if "path" in (header := [_key(cell) for cell in cells]):
                    return delimiter, rows, header
    raise UnreadableInput(f"{path} has no header row with a column 'path'")


def _row(
    path: Path,
    number: int,
    header: list[str],
    cells: list[str],
    measures: Sequence[str],
    delimiter: str,
) -> Row:
    fields = dict(zip(header, (cell.strip() for cell in cells), strict=False))
    name, subject = fields.get("path", ""), fields.get("subject") or None
    image = path.parent / name.replace("\\", "/")
    try:
        if any(cell.strip() for cell in cells[len(header) :]):
            raise ValueError("it has more cells than the header")
        if not name:
            raise ValueError("the path is blank")
        numbers = {m: _number(m, fields.get(_key(m), ""), delimiter) for m in measures}
        known = {measure: value for measure, value in numbers.items() if not math.isnan(value)}
        sample = Sample(image, subject, _eye(fields.get("eye", "")), known, name)
    except ValueError as error:
        sample = Sample(image, subject, name=name, problem=f"{path}, row {number}: {error}")
    return Row(sample, fields.get("probe", ""))


def _eye(text: str) -> Eye | None:
    if _key(text) not in EYES.keys() | BLANKS:
        raise ValueError(f"the eye is {text!r}; write left, right, L or R, or leave it blank")
    return EYES.get(_key(text))


def _number(name: str, text: str, delimiter: str) -> float:
    if _key(text) in BLANKS:
        return math.nan
    # Where commas are decimal, a point can group thousands, and the other way round.
    grouped = r"-?[1-9]\d{0,2}[.,]\d{3}" if delimiter == ";" else r"-?[1-9]\d{0,2},\d{3}"
    if re.fullmatch(grouped, text):
        raise ValueError(f"{name} is {text!r}, which may or may not group thousands")
    try:
        return float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        raise ValueError(f"{name} is {text!r}, which is not a plain number") from None
