"""What the rest of irisgrid knows of an oracle. Light enough for a command's `--help` to import."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from workers.errors import InvalidRequest

if TYPE_CHECKING:
    from workers.arrays import Bytes, Floats
    from workers.oracles.settings import PaperSettings

    #: Strips in a form of the oracle's own, which has a length and can be sliced.
    Prepared = Any


@dataclass(frozen=True)
class Comparisons:
    """A row for each probe image, and a column for each strip."""

    scores: Floats
    rotations_deg: Floats

    def turned_by(self, degrees: Floats) -> Comparisons:
        """With these added to the rotations, which stay within half a turn either way."""
        total = self.rotations_deg + degrees
        return Comparisons(self.scores, total - 360 * (total / 360).round())


class Oracle(Protocol):
    """A way to tell whether two strips show one eye."""

    #: What a message calls it.
    name: ClassVar[str]
    #: Whether its values are scores, -10 log10 of a false match rate. If not, no rate gives a
    #: threshold, and a comparison cannot be charged for its tries.
    calibrated: ClassVar[bool]
    #: Whether a probe may be tried round the full circle, upside down or mirrored.
    turns: ClassVar[bool]
    #: Whether the values of a person's two eyes can be made into one.
    combines_eyes: ClassVar[bool]
    #: Whether two strips have the same value when they change places.
    symmetric: ClassVar[bool]

    @property
    def sign(self) -> int:
        """1 if mates have high values, -1 if low ones."""

    @property
    def value_name(self) -> str:
        """What a caption calls its values."""

    @property
    def settings(self) -> PaperSettings | None:
        """What stands for it in a message or in JSON. The default oracle has none."""

    def cost(self, any_rotation: bool) -> int:
        """The time of one comparison, in upright comparisons by the default oracle."""

    def prepare(self, strips: Sequence[Bytes]) -> Prepared:
        """The work that each strip needs only once, however many it is compared with."""

    def compare(self, probes: Prepared, strips: Prepared, any_rotation: bool) -> Comparisons:
        """Each probe image with each strip."""


def check_rotation(oracle: Oracle, any_rotation: bool) -> None:
    if any_rotation and not oracle.turns:
        raise InvalidRequest(f"{oracle.name} cannot search the full circle")
