"""Whether some captures are one person's, and whether they are a certain person's."""

from collections.abc import Sequence

import numpy as np

from cluster.model.eyes import PLAINLY_ALIKE, LabelledStrip, SubjectsEyes, references
from cluster.model.records import Person, Record
from cluster.store import NewCapture, Reader
from scheduler.options import SearchOptions
from workers.oracles.compare import compare_strips
from workers.reading.limits import MAX_IMAGES
from workers.template.template import Template
from workers.template.turning import reoriented


def labelled_strip(capture: NewCapture) -> LabelledStrip:
    return LabelledStrip(capture.record.eye, capture.quality, capture.record.template.strip)


def objection_to(captures: Sequence[NewCapture]) -> str | None:
    """Why these cannot be one person's eyes as they are labelled, if that is so."""
    seen = references([labelled_strip(capture) for capture in captures])
    left, right = ([one.strip for one in seen if one.eye == eye] for eye in ("left", "right"))
    if left and right:
        either_way = [*right, *(reoriented(strip, "mirrored") for strip in right)]
        if compare_strips(left, either_way, any_rotation=True).scores.max() >= PLAINLY_ALIKE:
            return "one eye is given as both the left and the right: capture each eye"
    eyes = SubjectsEyes([])
    for number, capture in enumerate(captures, 1):
        if eyes.objection_to(image := labelled_strip(capture)):
            which = f"the {image.eye} eye" if image.eye else "either eye"
            return (
                f"image {number} does not show {which} of the images before it: check that all "
                "are of one person, and labelled rightly"
            )
        eyes.add(image)
    return None


def probes_of(captures: Sequence[NewCapture]) -> list[Template]:
    """As many as a search takes: the best under each label, then the second best, and so on."""
    ranked = sorted(captures, key=lambda capture: -capture.quality)
    labels = [capture.record.eye for capture in ranked]
    order = np.argsort([labels[:n].count(eye) for n, eye in enumerate(labels)], kind="stable")
    return [ranked[n].record.template for n in order[:MAX_IMAGES]]


def share_an_eye(some: Sequence[Record], others: Sequence[Record]) -> bool:
    """By the threshold of a one-to-one verification."""
    if {one.template.digest for one in some} & {one.template.digest for one in others}:
        return True
    first, second = ([r.template.strip for r in own[:MAX_IMAGES]] for own in (some, others))
    scores = compare_strips(first, second, any_rotation=True).scores
    return bool(scores.max() >= SearchOptions().threshold_for(scores.size, scores.size))


def are_of(records: Sequence[Record], person: Person, moment: Reader) -> bool:
    if {one.template.digest for one in records} & {one.digest for one in person.captures}:
        return True
    best = moment.records_of(person.name, references(person.captures))
    return share_an_eye(records, [dated.record for dated in best])
