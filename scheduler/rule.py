"""The matching rule: which ways round to compare, what that costs, and what the scores then say.

Searches, cases, authentications, comparisons and MOSIP all decide here whether two sets of captures
are one person. `SearchOptions` say how strictly.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from scheduler.fusion import fuse
from scheduler.options import DEFAULT_FMR, SearchOptions, charge, threshold_at
from scheduler.views import View, views_of
from workers.arrays import Bytes, Floats
from workers.label import Eye, are_opposite
from workers.oracles.choices import SMOOTH_FIELD
from workers.oracles.compare import compare_strips
from workers.oracles.protocol import Comparisons, Oracle
from workers.template.orientation import Orientation, seen_as
from workers.template.quality import reach
from workers.template.template import Template
from workers.template.turning import reoriented

Verdict = Literal["same", "different", "cannot_tell"]

#: Under this, once charged for its tries, a score is no sign of one eye.
CHANCE = 25.0
#: Two captures that both have this reach, and score as by chance, are of different eyes. In the
#: real sets no two of one eye do that from 280 on: see `python -m benchmarks.two_eyes`.
GOOD = 300
#: Any angle, mirrored or not.
EVERY_WAY = SearchOptions(all=True, fpir=DEFAULT_FMR, any_rotation=True)


class Captured(NamedTuple):
    """A capture, as far as the rule needs to know it."""

    strip: Bytes
    label: Eye | None
    #: Its reach.
    quality: float
    #: Which of its person's eyes it is, if that is known.
    eye: int | None = None


class BestPair(NamedTuple):
    """A person's score, and the comparison that did most for it."""

    score: float
    #: Places among the probe's images, and among the other person's captures.
    image: int
    capture: int
    rotation_deg: float
    orientation: Orientation


class EyeVerdict(NamedTuple):
    verdict: Verdict
    pair: BestPair


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    #: Of all the eyes together.
    score: float
    threshold: float
    #: What the threshold has been raised by, for the number of tries.
    charge: float
    #: One for each of the probe's eyes.
    eyes: tuple[EyeVerdict, ...]
    #: Why the lack of a match is not even a hint, if that is so.
    doubt: str | None

    @property
    def is_match(self) -> bool:
        """Whether the two have an eye in common, even if another eye says otherwise."""
        return self.score >= self.threshold


@dataclass(frozen=True)
class MatchRule:
    """The rule, as it applies to one probe."""

    templates: tuple[Template, ...]
    #: Which eye each template shows, numbered.
    eyes: tuple[int, ...]
    views: tuple[View, ...]
    threshold: float
    options: SearchOptions

    @classmethod
    def of(cls, templates: Sequence[Template], options: SearchOptions, size: int) -> "MatchRule":
        """For comparing with `size` captures."""
        strips, views = [template.strip for template in templates], views_of(templates, options)
        eyes = group_eyes(strips) if options.oracle.combines_eyes else (0,) * len(strips)
        threshold = options.threshold_for(size * len(views))
        # The lists of names are left behind, as the rule travels with every oracle call.
        unnamed = replace(options, exclude=(), among=None)
        return cls(tuple(templates), eyes, views, threshold, unnamed)

    @property
    def eyes_of_views(self) -> list[int]:
        return [self.eyes[view.image] for view in self.views]

    def compare(self, strips: Sequence[Bytes], views: Sequence[int] = ()) -> Comparisons:
        """A row for each of these views, or else for all, and a column for each strip."""
        chosen = [self.views[number] for number in views] or self.views
        probes = [reoriented(self.templates[image].strip, way) for image, way in chosen]
        return compare_strips(probes, strips, self.options.oracle, self.options.any_rotation)

    def best(self, found: Comparisons) -> BestPair:
        """From all the views' comparisons with one person."""
        merits = found.scores * self.options.oracle.sign
        pair = self._pair(found, merits)
        return pair._replace(score=self.options.merit(fuse(merits, self.eyes_of_views)))

    def reaches(self, score: float, threshold: float | None = None) -> bool:
        merit = self.options.merit
        return merit(score) >= merit(self.threshold if threshold is None else threshold)

    def too_poor(self) -> str | None:
        """Why the probe's own eyes cannot be expected to reach the threshold, if that is so."""
        if not self.options.oracle.calibrated:
            return None
        reaches = [reach(template.strip) for template in self.templates]
        own = np.diag(reaches)[[view.image for view in self.views]]
        if (best := fuse(own, self.eyes_of_views)) >= self.threshold:
            return None
        return (
            f"the capture is too poor for this search: its own eye would score about {best:.0f}, "
            f"and a match needs {self.threshold:.0f}"
        )

    def judge(self, labels: Sequence[Eye | None], held: Sequence[Captured]) -> Judgement:
        """Whether the probe, whose images have these labels, is the person with those captures."""
        found = self.compare([capture.strip for capture in held])
        score, tries = self.best(found).score, charge(found.scores.size)
        eyes, ruling_out = [], []
        for eye in dict.fromkeys(self.eyes):
            is_own = np.equal(self.eyes_of_views, eye)[:, None]
            pair = self._pair(found, np.where(is_own, found.scores, -np.inf))
            images = [n for n, own in enumerate(self.eyes) if own == eye]
            label = next(filter(None, (labels[n] for n in images)), None)
            rivals = _eyes_it_may_be(label, held)
            verdict: Verdict = "same" if self.reaches(pair.score) else "cannot_tell"
            if verdict != "same" and rivals and pair.score - tries < CHANCE:
                quality = max(reach(self.templates[n].strip) for n in images)
                verdict = "different" if min(quality, *rivals) >= GOOD else verdict
            eyes.append(EyeVerdict(verdict, pair))
            ruling_out.append(verdict == "different" and _must_be_among(label, held))
        verdict, doubt = self._for_the_person(score, eyes, any(ruling_out))
        if verdict != "same" and not any(_eyes_it_may_be(label, held) for label in labels):
            doubt = f"this is the {labels[0]} eye, and only the other is enrolled"
        return Judgement(verdict, score, self.threshold, tries, tuple(eyes), doubt)

    def _for_the_person(
        self, score: float, eyes: Sequence[EyeVerdict], is_ruled_out: bool
    ) -> tuple[Verdict, str | None]:
        if self.reaches(score) and is_ruled_out:
            return "cannot_tell", "one eye matches and another does not: these may be two people's"
        if self.reaches(score):
            return "same", None
        # Of two eyes, one would have been the eye that is enrolled.
        if is_ruled_out or sum(eye.verdict == "different" for eye in eyes) > 1:
            return "different", None
        return "cannot_tell", self.too_poor()

    def _pair(self, found: Comparisons, merits: Floats) -> BestPair:
        view, capture = divmod(int(merits.argmax()), merits.shape[1])
        image, way = self.views[view]
        seen = seen_as(way, float(found.rotations_deg[view, capture]))
        return BestPair(float(found.scores[view, capture]), image, capture, *seen)


def judge_people(
    templates: Sequence[Template],
    labels: Sequence[Eye | None],
    held: Sequence[Captured],
) -> Judgement:
    """One to one and every way round, at the false match rate of a verification."""
    return MatchRule.of(templates, EVERY_WAY, len(held)).judge(labels, held)


def as_a_whole(scores: Floats, eyes: Sequence[int], oracle: Oracle) -> float:
    """One value from a row for each probe image, charged so that it is a rate for all the pairs."""
    best = oracle.sign * fuse(scores * oracle.sign, eyes)
    return max(0.0, best - charge(scores.size)) if oracle.calibrated else best


def can_be_found(reaches: Sequence[float], threshold: float) -> bool:
    """Whether good captures can be expected to find eyes of these reaches, one for each eye."""
    return bool(reaches) and fuse(np.diag(reaches), range(len(reaches))) >= threshold


def group_eyes(strips: Sequence[Bytes]) -> tuple[int, ...]:
    """Number the distinct eyes among a probe's images, by texture: labels can be wrong.

    Any sign of one eye will do, since to count one eye as two would overstate a score.
    """
    eyes, likeness = list(range(len(strips))), Likeness(strips)
    for a in range(1, len(strips)):
        for b in np.flatnonzero(likeness.every_way(a, range(a)) >= CHANCE):
            eyes = [eyes[b] if eye == eyes[a] else eye for eye in eyes]
    return tuple(eyes)


class Likeness:
    """How much some strips look like one eye. It takes their places, and gives charged scores."""

    #: From here on, two strips are of one eye.
    MATCH = threshold_at(1, DEFAULT_FMR)

    def __init__(self, strips: Sequence[Bytes]) -> None:
        self._strips = strips
        self._prepared = np.asarray(SMOOTH_FIELD.prepare(strips if len(strips) > 1 else ()))

    def of(self, one: int, others: Sequence[int]) -> Floats:
        """Charged for all the others. Most strips match upright, at an eighth of the cost."""
        upright = SMOOTH_FIELD.compare(self._prepared[[one]], self._prepared[list(others)], False)
        scores: Floats = upright.scores[0] - (tries := charge(len(others)))
        return scores if scores.max() >= self.MATCH else self.every_way(one, others) - tries

    def every_way(self, one: int, others: Sequence[int]) -> Floats:
        mirrored = SMOOTH_FIELD.prepare([reoriented(self._strips[one], "mirrored")])
        both = np.concatenate([self._prepared[[one]], mirrored])
        found = SMOOTH_FIELD.compare(both, self._prepared[list(others)], True)
        scores: Floats = found.scores.max(axis=0) - charge(2)
        return scores


def _eyes_it_may_be(label: Eye | None, held: Sequence[Captured]) -> list[float]:
    """The best quality of each of a person's eyes that this label does not rule out."""
    other = {capture.eye for capture in held if are_opposite(capture.label, label)}
    same = {capture.eye for capture in held if label and capture.label == label}
    return [
        max(capture.quality for capture in held if capture.eye == eye)
        for eye in same or {capture.eye for capture in held} - other
    ]


def _must_be_among(label: Eye | None, held: Sequence[Captured]) -> bool:
    """Whether such an eye of this person would be among those that are held."""
    has_both = len({capture.eye for capture in held}) > 1
    return has_both or any(label and capture.label == label for capture in held)
