"""What a search finds."""

from dataclasses import dataclass

from workers.eyes import Eye


@dataclass(frozen=True)
class Match:
    """A confirmed subject, with the label and rotation of its best template."""

    subject: str
    eye: Eye | None
    #: -10 log10 of the false match rate or, from the paper's oracle, the classifier's value.
    score: float
    #: How far the probe is turned counter-clockwise from the enrolled image.
    rotation_deg: float


@dataclass(frozen=True)
class Found:
    matches: tuple[Match, ...]
    #: Gallery templates that the oracle was asked about, and whose sketches were scanned.
    oracle_calls: int
    scanned: int
