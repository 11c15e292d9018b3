"""Two people's eyes paired off, lined up and drawn, for a reviewer to judge."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from cluster.model.answers import EnrolledImage
from cluster.model.eyes import with_eyes
from scheduler.likeness import CHANCE
from scheduler.rule import Captured, Verdict, judge_people
from workers.arrays import Array, Bytes
from workers.label import Eye
from workers.oracles.alignment import align
from workers.oracles.compare import compare_strips
from workers.reading.limits import MAX_IMAGES
from workers.strip import COLUMNS, FINE_ROWS, MASKED, MID
from workers.template.orientation import Orientation
from workers.template.reach import reach_of
from workers.template.turning import reoriented

#: The side of a ring's picture in pixels, and its pupil's share of the radius.
RING_PIXELS, PUPIL_SHARE = 440, 0.36
#: The strip's contrast is raised by this much, and what is masked is drawn in this colour (BGR).
CONTRAST, MASK_COLOUR = 1.35, (236, 222, 208)


@dataclass(frozen=True)
class DrawnCapture:
    """One capture. The pictures are `data:` URLs."""

    eye: Eye | None
    capture: int
    source: str
    #: The strip wrapped round a pupil again, and the strip itself.
    ring: str
    strip: str


@dataclass(frozen=True)
class EyePair:
    verdict: Verdict
    score: float
    first: DrawnCapture
    #: If there is any sign of one eye, it is drawn with the mirror and the rotation undone.
    second: DrawnCapture
    rotation_deg: float
    mirrored: bool


@dataclass(frozen=True)
class PairedEyes:
    #: Of the two people as a whole, charged for every pair and every way round that was tried.
    score: float
    threshold: float
    #: One for each eye of the first person, best first.
    pairs: list[EyePair]
    verdict: Verdict


def pair_eyes(first: Sequence[EnrolledImage], second: Sequence[EnrolledImage]) -> PairedEyes:
    """Every rotation is tried, and the mirror image, whatever way round a search found them."""
    first, second = _best(first), _best(second)
    held = with_eyes([Captured.of(one.template, one.eye) for one in second])
    found = judge_people([one.template for one in first], [one.eye for one in first], held)
    taken = {pair.capture for _, pair in found.eyes if pair.score - found.charge >= CHANCE}
    pairs = []
    for verdict, pair in found.eyes:
        own, score = first[pair.image], max(0.0, pair.score - found.charge)
        if score >= CHANCE:
            pairs.append(_lined_up(verdict, score, own, second[pair.capture], pair.orientation))
        else:
            # It goes beside the capture that should have been its match.
            other = min(range(len(second)), key=lambda n: (n in taken, second[n].eye != own.eye))
            pairs.append(EyePair(verdict, score, draw(own), draw(second[other]), 0, False))
    ranked = sorted(pairs, key=lambda pair: -pair.score)
    return PairedEyes(
        max(0.0, found.score - found.charge), found.threshold - found.charge, ranked, found.verdict
    )


def draw(image: EnrolledImage, strip: Bytes | None = None) -> DrawnCapture:
    """`strip` is the image's own, turned."""
    flat = _unrolled(image.template.strip if strip is None else strip)
    return DrawnCapture(
        image.eye, image.capture, image.source, _data_url(_ring(flat)), _data_url(flat)
    )


def one_above_the_other(first: Bytes, second: Bytes, any_rotation: bool) -> str:
    """Two strips in one picture, the second turned to line up, as a `data:` URL."""
    both = first, align(first, second, any_rotation).second
    return _data_url(np.concatenate(list(map(_unrolled, both))))


def _best(images: Sequence[EnrolledImage]) -> list[EnrolledImage]:
    return sorted(images, key=lambda image: -reach_of(image.template))[:MAX_IMAGES]


def _lined_up(
    verdict: Verdict, score: float, first: EnrolledImage, second: EnrolledImage, way: Orientation
) -> EyePair:
    own, is_mirrored = first.template.strip, way.startswith("mirrored")
    other = reoriented(second.template.strip, "mirrored" if is_mirrored else "upright")
    first_turn, second_turn = (one.template.posed.pose.degrees for one in (first, second))
    undone = np.array((-second_turn if is_mirrored else second_turn) - first_turn)
    turn = compare_strips([other], [own], any_rotation=True).turned_by(undone).rotations_deg.item()
    lined_up = draw(second, align(own, other, any_rotation=True).second)
    return EyePair(verdict, score, draw(first), lined_up, turn, is_mirrored)


def _unrolled(strip: Bytes) -> Array:
    sheet = np.concatenate([strip[:FINE_ROWS], np.repeat(strip[FINE_ROWS:], 2, axis=0)])
    grey = np.clip(MID + CONTRAST * (sheet.astype(np.float32) - MID), 0, 255).astype(np.uint8)
    return np.where((sheet == MASKED)[..., None], np.array(MASK_COLOUR, np.uint8), grey[..., None])


def _ring(flat: Array) -> Array:
    """Column 0 is at twelve o'clock, and the columns go clockwise."""
    y, x = np.indices((RING_PIXELS, RING_PIXELS), np.float32) / (RING_PIXELS / 2) - 1
    outward = (np.hypot(x, y) - PUPIL_SHARE) / (1 - PUPIL_SHARE)
    columns = np.arctan2(x, -y) / (2 * np.pi) % 1 * COLUMNS
    rows = outward.clip(0, 1) * (len(flat) - 1)
    ring = cv2.remap(flat, columns, rows, cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP)
    ring[outward < 0], ring[outward > 1] = 24, 255
    return ring


def _data_url(pixels: Array) -> str:
    encoded = cv2.imencode(".png", pixels)[1].tobytes()
    return f"data:image/png;base64,{base64.b64encode(encoded).decode()}"
