"""What a search finds."""

from dataclasses import dataclass, field
from typing import Literal

from scheduler.strangers import StrangerTally
from workers.label import Eye
from workers.template.orientation import Orientation


@dataclass(frozen=True)
class Match:
    """A confirmed subject, with the label and rotation of its best template."""

    subject: str
    eye: Eye | None
    #: -10 log10 of the false match rate or, from the paper's oracle, the classifier's value.
    score: float
    #: How far the probe is turned counter-clockwise from the enrolled image.
    rotation_deg: float
    #: Which way round the probe is against the enrolled image. A mirror comes before the rotation.
    orientation: Orientation = "upright"


@dataclass(frozen=True)
class Found:
    matches: tuple[Match, ...]
    #: Gallery templates that the oracle was asked about, and whose sketches were scanned.
    oracle_calls: int
    scanned: int
    #: The score that a match needs.
    threshold: float = 0.0
    #: Why finding no one means nothing, if the probe is too poor to have found its mate.
    too_poor: str | None = None
    #: The id of each match's person, which outlasts their name.
    people: tuple[int, ...] = ()
    #: How much higher chance alone scores in this search than in one comparison.
    charge: float = 0.0
    #: Why the answer cannot be taken as it stands, for another cause than a poor probe.
    doubt: str | None = None
    #: None unless the whole short list was tried.
    strangers: StrangerTally | None = field(default=None, compare=False)

    @property
    def status(self) -> Literal["match", "no_match", "rejected"]:
        if self.doubt or self.too_poor:
            return "rejected"
        return "match" if self.matches else "no_match"

    @property
    def by_person(self) -> dict[int, Match]:
        return dict(zip(self.people, self.matches, strict=True))
