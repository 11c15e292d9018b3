"""A person has two eyes. An image that is plainly neither, or the wrong one, is someone's mistake.

Only good images can plainly differ, so a poor one is never objected to, and rules nothing out.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from cluster.model.records import StoredCapture
from cluster.store import Reader
from scheduler.fusion import SAME_EYE, group_eyes
from workers.arrays import Bytes
from workers.eyes import Eye
from workers.oracles.compare import compare_strips

#: An image of at least this reach is good. In the real sets, no two images of one eye that both
#: reach 280 score under `SAME_EYE`. `python -m benchmarks.two_eyes` counts the mistakes that this
#: lets through, and the right images that it refuses.
GOOD = 300
#: Two images that score this much are plainly of one eye.
PLAINLY_ALIKE = 80
#: A new image is compared with this many of the best under each label.
REFERENCES = 8


class LabelledStrip(NamedTuple):
    eye: Eye | None
    quality: int
    strip: Bytes


Labelled = TypeVar("Labelled", LabelledStrip, StoredCapture)


def references(images: Sequence[Labelled]) -> list[Labelled]:
    ranked = sorted(images, key=lambda image: -image.quality)
    by_label = ([image for image in ranked if image.eye == eye] for eye in ("left", "right", None))
    return [image for group in by_label for image in group[:REFERENCES]]


def labelled_strips(
    moment: Reader, captures: Sequence[StoredCapture], newest: int
) -> list[LabelledStrip]:
    """The references among some enrolled captures."""
    best = references(captures)
    strips = moment.strips([capture.record for capture in best], newest)
    return [LabelledStrip(capture.eye, capture.quality, strips[capture.record]) for capture in best]


class SubjectsEyes:
    def __init__(self, enrolled: Sequence[LabelledStrip]) -> None:
        self._enrolled = list(enrolled)
        self._distinct: int | None = None

    def add(self, image: LabelledStrip) -> None:
        self._enrolled, self._distinct = references([*self._enrolled, image]), None

    def objection_to(self, image: LabelledStrip) -> str | None:
        if image.quality < GOOD or not self._enrolled:
            return None
        strips = [known.strip for known in self._enrolled]
        # The full circle costs four times as much, and most images are settled without it.
        for any_rotation in (False, True):
            row = compare_strips([image.strip], strips, any_rotation=any_rotation).scores[0]
            scored = list(zip(self._enrolled, row.tolist(), strict=True))
            if any(score >= SAME_EYE and not _opposite(known, image) for known, score in scored):
                return None
        if other := next((known for known, score in scored if score >= PLAINLY_ALIKE), None):
            return f"this image is labelled {image.eye}, but shows the eye enrolled as {other.eye}"
        if image.eye and any(k.eye == image.eye and k.quality >= GOOD for k in self._enrolled):
            return f"this image does not show the eye enrolled as {image.eye}"
        if self._count_distinct() >= 2:
            return "this image shows neither of the two eyes that are enrolled"
        return None

    def _count_distinct(self) -> int:
        """Images that share a label are of one eye, even where they do not match."""
        if self._distinct is None:
            groups = group_eyes([known.strip for known in self._enrolled])
            pairs = list(zip(groups, self._enrolled, strict=True))
            labels = {group: known.eye for group, known in pairs if known.eye}
            good = {labels.get(group, group) for group, known in pairs if known.quality >= GOOD}
            self._distinct = len(good)
        return self._distinct


def _opposite(a: LabelledStrip, b: LabelledStrip) -> bool:
    return {a.eye, b.eye} == {"left", "right"}
