"""Two people's eyes paired off, lined up and drawn, for a reviewer to judge."""

import base64
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from cluster.model.answers import EnrolledImage
from cluster.model.eyes import GOOD
from scheduler.fusion import SAME_EYE, fuse, group_eyes
from scheduler.options import SearchOptions
from workers.arrays import Array, Bytes, Floats
from workers.eyes import Eye
from workers.oracles.alignment import align
from workers.oracles.compare import compare_strips
from workers.reading.limits import MAX_IMAGES
from workers.template.quality import reach
from workers.template.strip import COLUMNS, FINE_ROWS, MASKED, MID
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
    #: `unclear` means that they do not match, but that one is too poor for that to prove anything.
    verdict: Literal["same", "different", "unclear"]
    score: float
    first: DrawnCapture
    #: It is drawn with the mirror and the rotation undone.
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


def pair_eyes(first: Sequence[EnrolledImage], second: Sequence[EnrolledImage]) -> PairedEyes:
    """Every rotation is tried, and the mirror image, whatever way round a search found them."""
    first, second = _best(first), _best(second)
    strips, others = ([one.template.strip for one in own] for own in (first, second))
    either_way = (others, [reoriented(strip, "mirrored") for strip in others])
    both = np.array([compare_strips(strips, way, any_rotation=True).scores for way in either_way])
    scores, groups = both.max(axis=0), group_eyes(strips)
    eyes: dict[object, list[int]] = {}
    for row, (image, group) in enumerate(zip(first, groups, strict=True)):
        eyes.setdefault(image.eye or group, []).append(row)
    threshold, pairs = SearchOptions().threshold_for(1, 1), []
    for rows in eyes.values():
        a, b = _partners(rows, scores, first, second)
        mirrored = bool(both[1, a, b] > both[0, a, b])
        pairs.append(_pair(first[a], second[b], float(scores[a, b]), mirrored, threshold))
    score = max(0.0, fuse(scores, groups) - 10 * math.log10(both.size))
    return PairedEyes(score, threshold, sorted(pairs, key=lambda pair: -pair.score))


def draw(image: EnrolledImage, strip: Bytes | None = None) -> DrawnCapture:
    """`strip` is the image's own, turned."""
    strip = image.template.strip if strip is None else strip
    sheet = np.concatenate([strip[:FINE_ROWS], np.repeat(strip[FINE_ROWS:], 2, axis=0)])
    grey = np.clip(MID + CONTRAST * (sheet.astype(np.float32) - MID), 0, 255).astype(np.uint8)
    flat = np.where((sheet == MASKED)[..., None], np.array(MASK_COLOUR, np.uint8), grey[..., None])
    return DrawnCapture(
        image.eye, image.capture, image.source, _data_url(_ring(flat)), _data_url(flat)
    )


def _best(images: Sequence[EnrolledImage]) -> list[EnrolledImage]:
    return sorted(images, key=lambda image: -reach(image.template.strip))[:MAX_IMAGES]


def _partners(
    rows: Sequence[int],
    scores: Floats,
    first: Sequence[EnrolledImage],
    second: Sequence[EnrolledImage],
) -> tuple[int, int]:
    """The best match of one eye. If it has none, the capture that should have been its match."""
    row, b = divmod(int(scores[rows].argmax()), len(second))
    if scores[rows[row], b] >= SAME_EYE:
        return rows[row], b
    taken, label = scores.max(axis=0) >= SAME_EYE, first[rows[0]].eye
    return rows[0], min(range(len(second)), key=lambda n: (taken[n], second[n].eye != label))


def _pair(
    first: EnrolledImage, second: EnrolledImage, score: float, mirrored: bool, threshold: float
) -> EyePair:
    own, other = first.template.strip, second.template.strip
    if score < SAME_EYE:
        plainly = min(reach(own), reach(other)) >= GOOD
        verdict: Literal["different", "unclear"] = "different" if plainly else "unclear"
        return EyePair(verdict, score, draw(first), draw(second), 0, False)
    other = reoriented(other, "mirrored" if mirrored else "upright")
    turn = float(compare_strips([other], [own], any_rotation=True).rotations_deg[0, 0])
    lined_up = draw(second, align(own, other, any_rotation=True).second)
    return EyePair(
        "same" if score >= threshold else "unclear", score, draw(first), lined_up, turn, mirrored
    )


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
