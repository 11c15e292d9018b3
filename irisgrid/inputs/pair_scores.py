"""Another matcher's scores: a table with the columns `probe`, `enrolled` and `score`."""

import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from irisgrid.inputs.delimited import read_delimited
from irisgrid.inputs.tables import read_number
from workers.errors import UnreadableInput

COLUMNS = ("probe", "enrolled", "score")


class PairScore(NamedTuple):
    #: Places among the images.
    probe: int
    enrolled: int
    #: NaN if the matcher failed on this pair.
    score: float
    #: What the file says of the pair, if it does.
    is_mated: bool | None


class PairScores:
    """Making one checks the header.

    With a column `mated`, as in a report's `scores.csv`, images may be given by their numbers.
    """

    def __init__(self, path: Path) -> None:
        try:
            self.path, self._table = path, read_delimited(path, "score")
        except OSError as error:
            raise UnreadableInput(f"cannot read {path}: {error.strerror}") from None
        if wrong := [name for name in COLUMNS if self._table.header.count(name) != 1]:
            raise UnreadableInput(
                f"{path} needs one column {wrong[0]!r}: `probe` and `enrolled` name a pair's two "
                f"images, and `score` gives its score. It has {self._table.header}"
            )

    def among(self, images: Sequence[str]) -> Iterator[PairScore]:
        header, places = self._table.header, _Places(images, "mated" in self._table.header)
        columns = [header.index(name) for name in (*COLUMNS, "mated") if name in header]
        for line in self._table.lines:
            if not any(cells := [cell.strip() for cell in line.cells]):
                continue
            try:
                if len(cells) <= max(columns) or any(cells[len(header) :]):
                    raise ValueError("its cells are not as many as the header's")
                probe, enrolled, score, *mated = (cells[column] for column in columns)
                is_mated = {"1": True, "0": False}.get(mated[0]) if mated else None
                value = read_number("the score", score, self._table.decimal_commas)
                yield PairScore(places[probe], places[enrolled], value, is_mated)
            except ValueError as error:
                raise UnreadableInput(f"{self.path}, row {line.number}: {error}") from None


class _Places(dict[str, int]):
    """The image that a name means. It may be from another folder, or of another file type."""

    def __init__(self, images: Sequence[str], by_number: bool) -> None:
        self.update({str(n): n for n in range(len(images)) if by_number})
        self.update({name: place for place, name in enumerate(images)})
        self._endings: dict[tuple[str, ...], list[int]] = {}
        self._called: dict[int, str] = {}
        for place, name in enumerate(images):
            for ending in _endings(name):
                self._endings.setdefault(ending, []).append(place)

    def __missing__(self, name: str) -> int:
        found = next((self._endings[end] for end in _endings(name) if end in self._endings), [])
        if len(found) != 1:
            count = "several of the images: give its folders too" if found else "none of the images"
            raise ValueError(f"{name!r:.200} names {count}")
        if (other := self._called.setdefault(found[0], name)) != name:
            raise ValueError(f"{name!r:.200} and {other!r:.200} cannot both be among the images")
        self[name] = found[0]
        return found[0]


def _endings(name: str) -> list[tuple[str, ...]]:
    """The last parts of a path, most first, without the file's type. Either slash divides them."""
    path = PureWindowsPath(name := unicodedata.normalize("NFC", name))
    parts = (*path.parts[:-1], path.stem, name.partition("#")[2])
    return [parts[start:] for start in range(len(parts) - 1)]
