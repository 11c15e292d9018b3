"""The captures in a user's file: each eye of each picture, or the best frames of a burst."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

from scheduler.rule import GOOD
from scheduler.takes import MOST_TAKES, best_takes, by_eye
from workers.arrays import GrayImage
from workers.errors import IrisgridError, RejectedImage
from workers.label import Eye
from workers.reading.pictures import ImageSource, Picture, read_pictures
from workers.segmentation.given import NOTHING_GIVEN, Given
from workers.template.extraction import Extraction, analyse
from workers.template.reach import reach_of
from workers.template.template import Template


@dataclass(frozen=True, eq=False)
class Capture:
    """One eye in one picture, or else why there is none."""

    image: GrayImage
    eye: Eye | None
    #: None if no iris was found.
    stages: Extraction | None
    outcome: Template | RejectedImage
    #: What tells it from its file's others: `#left` and `#right`, or else `#1`, `#2` and so on.
    suffix: str = ""


class _Outcome(Protocol):
    @property
    def eye(self) -> Eye | None: ...

    @property
    def outcome(self) -> Template | IrisgridError: ...


Frame = TypeVar("Frame", bound=_Outcome)


def read_captures(source: ImageSource) -> list[Capture]:
    """At least one. It raises if the file cannot be read."""
    pictures = read_pictures(source)
    found = [capture for picture in pictures for capture in captures_in(picture)]
    if pictures[0].is_frame:
        found = _of_one_person(found)
    eyes = [capture.eye for capture in found]
    if len(eyes) == 1:
        return found
    are_distinct = len(set(eyes) - {None}) == len(eyes)
    return [replace(c, suffix=f"#{c.eye if are_distinct else n}") for n, c in enumerate(found, 1)]


def captures_in(picture: Picture, given: Given = NOTHING_GIVEN) -> list[Capture]:
    """What the picture itself shows of two eyes overrules its record's label."""
    try:
        eyes = analyse(picture.pixels, given)
    except RejectedImage as error:
        return [Capture(picture.pixels, picture.eye, None, error.with_traceback(None))]
    return [Capture(e.image, e.eye if eyes[1:] else picture.eye, e, _outcome(e)) for e in eyes]


def thinned(frames: Sequence[Frame]) -> list[Frame]:
    """A burst's best takes of each eye, and the failures that those do not make up for."""
    usable = [(one, one.outcome) for one in frames if isinstance(one.outcome, Template)]
    strips, reaches = [t.strip for _, t in usable], [reach_of(t) for _, t in usable]
    kept = set[int]()
    for rank, own in enumerate(sorted(by_eye(strips, reaches), key=len, reverse=True)):
        # A frame that matches no other is more likely spoilt than another eye.
        if not rank or reaches[own[0]] >= GOOD or (rank == 1 and len(own) > 1):
            best = best_takes([strips[n] for n in own], [reaches[n] for n in own])
            kept |= {id(usable[own[n]][0]) for n in best}
    failures = {id(one) for one in telling(frames) if not isinstance(one.outcome, Template)}
    return [one for one in frames if id(one) in kept | failures]


def telling(frames: Sequence[Frame]) -> list[Frame]:
    """Without a burst's blinks. Of an eye that no frame shows well, the commonest failure stays."""
    spare = set[int]()
    for eye in {one.eye for one in frames}:
        own = [one for one in frames if one.eye == eye]
        failed = [(one, one.outcome) for one in own if isinstance(one.outcome, RejectedImage)]
        is_burst = len(own if eye else frames) >= MOST_TAKES
        if failed and is_burst:
            spare |= {id(one) for one, _ in failed}
            if not any(isinstance(one.outcome, Template) for one in (own if eye else frames)):
                counts = Counter(error.problems for _, error in failed)
                spare.remove(id(max(failed, key=lambda pair: counts[pair[1].problems])[0]))
    return [one for one in frames if id(one) not in spare]


def best_of_one_eye(frames: Sequence[Frame]) -> Frame | None:
    """None unless they are takes of a single eye."""
    usable = [(one, one.outcome) for one in frames if isinstance(one.outcome, Template)]
    if len(frames) == 1 or len(usable) < len(frames) or len({one.eye for one in frames}) != 1:
        return frames[0] if len(frames) == 1 else None
    best, *others = by_eye([t.strip for _, t in usable], [reach_of(t) for _, t in usable])
    return None if others else frames[best[0]]


def _of_one_person(frames: Sequence[Capture]) -> list[Capture]:
    kept = thinned(frames)
    templates = [one.outcome for one in kept if isinstance(one.outcome, Template)]
    eyes = by_eye([one.strip for one in templates], list(map(reach_of, templates)))
    if len(eyes) <= 2:
        return kept
    error = RejectedImage(f"the clip shows {len(eyes)} different eyes", ("too_many_eyes",))
    return [Capture(kept[0].image, None, None, error)]


def _outcome(eye: Extraction) -> Template | RejectedImage:
    try:
        return eye.template
    except RejectedImage as error:
        return error.with_traceback(None)
