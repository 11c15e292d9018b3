"""The matching rule: which ways round to compare, what that costs, and what the scores then say.

Searches, cases, authentications, comparisons and MOSIP all decide here whether two sets of captures
are one person. `SearchOptions` say how strictly.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from scheduler.fusion import fuse
from scheduler.likeness import CHANCE, group_eyes
from scheduler.options import DEFAULT_FMR, SearchOptions, charge
from scheduler.strangers import StrangerTally
from scheduler.takes import measured_reaches
from scheduler.views import View, compare_at_turns, turns_between, views_of
from workers.arrays import Bytes, Floats
from workers.label import Eye, are_opposite
from workers.oracles.compare import compare_strips
from workers.oracles.protocol import Comparisons, Oracle
from workers.pose import FOOTINGS, Footing, Pose, Posed
from workers.template.orientation import Orientation, seen_as
from workers.template.reach import reach_of
from workers.template.template import Template
from workers.template.turning import reoriented

Verdict = Literal["same", "different", "cannot_tell"]

#: Two captures that both have this reach, and score as by chance, are of different eyes. In the
#: real sets no two of one eye do that from 280 on: see `python -m benchmarks.two_eyes`.
GOOD = 300
#: Any angle, mirrored or not.
EVERY_WAY = SearchOptions(all=True, fpir=DEFAULT_FMR, any_rotation=True)
TWO_PEOPLE = "one eye matches and another does not: these may be two people's"


class Captured(NamedTuple):
    """A capture, as far as the rule needs to know it."""

    strip: Bytes
    pose: Pose
    label: Eye | None
    #: Its reach.
    quality: float
    #: Which of its person's eyes it is, if that is known.
    eye: int | None = None

    @classmethod
    def of(cls, template: Template, label: Eye | None) -> "Captured":
        return cls(*template.posed, label, reach_of(template))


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
    #: Whether even a capture that is presumed to be upright is tried at other turns.
    thorough: bool

    @classmethod
    def of(
        cls,
        templates: Sequence[Template],
        options: SearchOptions,
        size: int,
        is_claim: bool = False,
    ) -> "MatchRule":
        """For comparing with `size` captures. A claim of identity names whose they are."""
        strips, views = [one.strip for one in templates], views_of(len(templates), options)
        eyes = group_eyes(strips) if options.oracle.combines_eyes else (0,) * len(strips)
        threshold = options.threshold_for(size * len(views))
        # The lists of names are left behind, as the rule travels with every oracle call.
        unnamed = replace(options, exclude=(), among=None)
        return cls(tuple(templates), eyes, views, threshold, unnamed, options.all or is_claim)

    @property
    def eyes_of_views(self) -> list[int]:
        return [self.eyes[view.image] for view in self.views]

    def turns(self, held: Footing) -> list[int]:
        """For each view, against a capture that stands so."""
        own = (self._posed[view.image].pose for view in self.views)
        return [turns_between(pose, held, self.options, self.thorough) for pose in own]

    def scans(self, footings: Sequence[int]) -> int:
        """How often the mean sketch is scanned, in a gallery with so many of each footing."""
        each = (sum(self.turns(footing)) for footing in FOOTINGS)
        total = sum(count * scans for count, scans in zip(footings, each, strict=True))
        return max(math.ceil(total / max(sum(footings), 1)), len(self.views))

    def tally_among(self, size: int) -> StrangerTally | None:
        """For a search of so many captures to count its strangers in."""
        if not self.options.oracle.calibrated:
            return None
        return StrangerTally.for_search(size * len(self.views), self.threshold)

    def compare(self, held: Sequence[Posed], views: Sequence[int] = ()) -> Comparisons:
        """A row for each of these views, or else for all, and a column for each capture.

        The rotations are those between the pictures, as they lay.
        """
        numbers, options = list(views or range(len(self.views))), self.options
        chosen = [(self._posed[image], way) for image, way in (self.views[n] for n in numbers)]
        if not options.oracle.turns:
            pictured = [p.as_pictured for p, _ in chosen], [one.as_pictured for one in held]
            return compare_strips(*pictured, options.oracle)
        probes, strips = [reoriented(p.strip, way) for p, way in chosen], [h.strip for h in held]
        turns = {footing: self.turns(footing) for footing in {one.pose.footing for one in held}}
        if options.any_rotation or all(max(own) == 1 for own in turns.values()):
            found = compare_strips(probes, strips, options.oracle, options.any_rotation)
        else:
            table = np.array([turns[one.pose.footing] for one in held]).T[numbers]
            found = compare_at_turns(probes, strips, table)
        own = [-p.pose.degrees if way == "mirrored" else p.pose.degrees for p, way in chosen]
        return found.turned_by(np.subtract.outer(own, [one.pose.degrees for one in held]))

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
        own = np.diag(self._reaches)[[view.image for view in self.views]]
        if (best := fuse(own, self.eyes_of_views)) >= self.threshold:
            return None
        return (
            f"the capture is too poor for this search: its own eye may score only {best:.0f}, "
            f"and a match needs {self.threshold:.0f}"
        )

    def judge(self, labels: Sequence[Eye | None], held: Sequence[Captured]) -> Judgement:
        """Whether the probe, whose images have these labels, is the person with those captures."""
        found = self.compare([Posed(capture.strip, capture.pose) for capture in held])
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
                quality = max(self._reaches[n] for n in images)
                verdict = "different" if min(quality, *rivals) >= GOOD else verdict
            eyes.append(EyeVerdict(verdict, pair))
            ruling_out.append(verdict == "different" and _must_be_among(label, held))
        verdict, doubt = self._for_the_person(score, eyes, any(ruling_out))
        if verdict != "same":
            doubt = only_the_other_eye(labels, held) or doubt or self._too_poor_held(labels, held)
        return Judgement(verdict, score, self.threshold, tries, tuple(eyes), doubt)

    @cached_property
    def _posed(self) -> list[Posed]:
        return [template.posed for template in self.templates]

    @cached_property
    def _reaches(self) -> list[float]:
        """Measured for an eye that has several takes, and else predicted."""
        reaches = np.array([reach_of(template) for template in self.templates])
        for eye in set(self.eyes):
            own = np.flatnonzero(np.equal(self.eyes, eye))
            strips = [self.templates[n].strip for n in own]
            reaches[own] = measured_reaches(strips, reaches[own].tolist())
        return list(map(float, reaches))

    def _too_poor_held(self, labels: Sequence[Eye | None], held: Sequence[Captured]) -> str | None:
        best = max(quality for label in labels for quality in _eyes_it_may_be(label, held))
        if best >= self.threshold:
            return None
        return "the enrolled capture is too poor to tell: the subject should be captured again"

    def _for_the_person(
        self, score: float, eyes: Sequence[EyeVerdict], is_ruled_out: bool
    ) -> tuple[Verdict, str | None]:
        if self.reaches(score) and is_ruled_out:
            return "cannot_tell", TWO_PEOPLE
        if self.reaches(score):
            return "same", None
        # Of two eyes, one would have been the eye that is enrolled.
        if is_ruled_out or sum(eye.verdict == "different" for eye in eyes) > 1:
            return "different", None
        return "cannot_tell", self.too_poor()

    def _pair(self, found: Comparisons, merits: Floats) -> BestPair:
        view, capture = divmod(int(merits.argmax()), merits.shape[1])
        image, way = self.views[view]
        score, rotation = (float(a[view, capture]) for a in (found.scores, found.rotations_deg))
        return BestPair(score, image, capture, rotation, seen_as(way == "mirrored", rotation))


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


def only_the_other_eye(labels: Sequence[Eye | None], held: Sequence[Captured]) -> str | None:
    """Why a probe with these labels has nothing to be compared with, if that is so."""
    if any(_eyes_it_may_be(label, held) for label in labels):
        return None
    return f"this is the {labels[0]} eye, and only the other is enrolled"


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
