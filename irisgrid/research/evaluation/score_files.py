"""An evaluation's scores as CSV: `images.csv` numbers the images, and `scores.csv` pairs them."""

import csv
import re
from pathlib import Path
from typing import TextIO

import numpy as np

from cluster.private import private
from irisgrid.research.evaluation.pairs import Pairs
from workers.errors import InvalidRequest

#: Text that begins with a letter stays text in a spreadsheet, unless it is a truth value or a date.
_WORD = re.compile(r"[^\W\d_][^;]*")
_CONVERTED_WORD = re.compile(
    r"true|false|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).*\d.*", re.IGNORECASE
)
#: So does a path with a folder, or with an image's or a record's extension. Programs open these.
_PATH = re.compile(
    r"(\.{0,2}/[^;]*|[\w.][^;]*\.(bmp|j2k|jp2|jpe?g|p[gp]m|png|tiff?|iso|xml)(#\w+)?)",
    re.IGNORECASE,
)


def make_report_folder(directory: Path, other_scores: Path | None) -> None:
    if other_scores and other_scores.resolve() == (directory / "scores.csv").resolve():
        raise InvalidRequest(f"the report would overwrite {other_scores}: give it another folder")
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)


def write_scores(directory: Path, pairs: Pairs) -> None:
    with create_text(directory / "images.csv") as file:
        rows = csv.writer(file)
        rows.writerow(("image", "path", "subject", "eye", "usable"))
        for n, sample in enumerate(pairs.samples):
            texts = map(as_text, (sample.name, sample.subject, sample.eye))
            rows.writerow((n, *texts, int(pairs.usable[n])))
    digits = 2 if pairs.oracle.calibrated else 4
    with create_text(directory / "scores.csv") as file:
        file.write("probe,enrolled,mated,score\r\n")
        for a, (mated, scores) in enumerate(zip(pairs.mated, pairs.scores, strict=True)):
            at = np.flatnonzero(mated | pairs.unrelated[a])
            columns = zip(at.tolist(), mated[at].tolist(), scores[at].tolist(), strict=True)
            file.writelines(f"{a},{b},{same:d},{s:.{digits}f}\r\n" for b, same, s in columns)


def create_text(path: Path) -> TextIO:
    return open(path, "w", encoding="utf-8", errors="replace", newline="", opener=private)


def as_text(cell: str | None) -> str | None:
    """A spreadsheet would run `=1+1`, and turn 007 or 1-2 into a number or a date.

    As in the console's `csv.js`, such text becomes the formula ="007", which only gives it back.
    Excel takes 255 characters between quotes, and where semicolons divide cells, one must not
    begin a new cell.
    """
    if not cell or _PATH.fullmatch(cell):
        return cell
    if _WORD.fullmatch(cell) and not _CONVERTED_WORD.fullmatch(cell):
        return cell
    pieces = re.findall(r";|[^;]{1,100}", cell)
    return "=" + "&".join("CHAR(59)" if piece == ";" else _quoted(piece) for piece in pieces)


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
