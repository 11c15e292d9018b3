"""Rendered pictures of a few people, each with the truth about whose eye it is."""

from dataclasses import dataclass, field, replace
from functools import cache

import irisgrid
from workers.synthetic import Capture, render_eye

#: So few that they keep meeting each other in a gallery.
PEOPLE = 5
SIDES = ("left", "right")
GOOD_VISITS = 5
#: The first matches its eye, but is too poor to rule another out. The second hardly even matches.
POOR_VISITS = (
    {"upper_lid": 0.1, "lower_lid": 0.6, "blur_px": 2.5},
    {"upper_lid": 0.1, "lower_lid": 0.6, "blur_px": 2.0, "noise": 5, "iris_radius_px": 55},
)


@dataclass(frozen=True)
class Picture:
    person: int
    side: str
    visit: int
    is_good: bool = field(compare=False)
    template: irisgrid.Template = field(compare=False)

    @property
    def eye(self):
        return self.person, self.side

    def __repr__(self):
        return f"{self.person}{self.side[0].upper()}.{self.visit}{'' if self.is_good else '(poor)'}"


@cache
def pictures_of(person, side):
    """Good ones, of which the last is mirrored, and then the poor ones that can be extracted."""
    identity, pictures = 2 * person + SIDES.index(side), []
    for visit, flaws in enumerate([{}] * GOOD_VISITS + [*POOR_VISITS]):
        image = render_eye(identity, replace(Capture.random(100 * identity + visit), **flaws))
        if visit == GOOD_VISITS - 1:
            image = image[:, ::-1].copy()
        try:
            pictures.append(Picture(person, side, visit, not flaws, irisgrid.extract(image)))
        except irisgrid.RejectedImage:
            assert flaws
    return pictures


@cache
def by_digest():
    eyes = (pictures_of(person, side) for person in range(PEOPLE) for side in SIDES)
    return {picture.template.digest: picture for pictures in eyes for picture in pictures}


def picture_of(capture):
    return by_digest()[capture.digest]
