"""Synthetic strangers for large galleries, spliced from the strips of real eyes."""

from dataclasses import dataclass

import numpy as np

import irisgrid
from irisgrid.research.evaluation.pairs import extract_each
from workers.pose import Pose
from workers.strip import COLUMNS, SHAPE
from workers.synthetic import Capture, render_eye

SECTORS = 8
#: A sector is turned by half the circle, give or take this many columns.
JITTER = 24


@dataclass(frozen=True)
class DataSet:
    """The usable images of one set. Its subjects alternate between two halves."""

    name: str
    templates: list
    eyes: np.ndarray
    subjects: np.ndarray

    @classmethod
    def of(cls, name, samples):
        eyes, subjects, rows = {}, {}, []
        for sample, template in zip(*extract_each(samples), strict=True):
            eye = eyes.setdefault((sample.subject, sample.eye), len(eyes))
            subject = subjects.setdefault(sample.subject, len(subjects))
            if isinstance(template, irisgrid.Template):
                rows.append((template, eye, subject))
        templates, eyes, subjects = zip(*rows, strict=True)
        return cls(name, list(templates), np.array(eyes), np.array(subjects))

    def half(self, parity):
        at = np.flatnonzero(self.subjects % 2 == parity)
        return DataSet(self.name, [self.templates[n] for n in at], self.eyes[at], self.subjects[at])

    @property
    def strips(self):
        return np.array([template.strip for template in self.templates])


def load_sets(manifests):
    """A set for each manifest, named for its folder, or else one of rendered eyes."""
    if manifests:
        return [DataSet.of(path.parent.name, irisgrid.read_samples(path)) for path in manifests]
    images = ((n // 3, render_eye(n // 3, Capture.random(n))) for n in range(900))
    return [DataSet.of("rendered", [irisgrid.Sample(image, str(n)) for n, image in images])]


class Splicer:
    """Each sector of a distractor comes from another image of one set, mirrored and turned.

    Mirroring and half a turn together swap the lids, so masks stay where real eyes have them. But
    many distractors then share sectors, and `dedupe` would pair them. So for that, sectors come
    from `anywhere` round the eyes of all the sets. Sectors that stay `in_place` also keep what the
    camera puts in every picture, but would partly match their donors.
    """

    def __init__(self, donors, anywhere=False, in_place=False):
        stacks = [data.strips if in_place else data.strips[..., ::-1] for data in donors]
        self._turn = COLUMNS if in_place else COLUMNS // 2
        self._donors = [
            np.tile(stack, 3) for stack in ([np.vstack(stacks)] if anywhere else stacks)
        ]
        self._jitter = COLUMNS // 2 if anywhere else JITTER

    def strip(self, number):
        random = np.random.default_rng(number)
        donors, width = self._donors[number % len(self._donors)], COLUMNS // SECTORS
        first = random.integers(width)
        starts = first + np.arange(SECTORS) * width + self._turn
        starts += random.integers(-self._jitter, self._jitter, SECTORS)
        strip = np.empty((SHAPE[0], SECTORS, width), np.uint8)
        for sector, donor in enumerate(random.integers(len(donors), size=SECTORS)):
            strip[:, sector] = donors[donor, :, starts[sector] : starts[sector] + width]
        return np.roll(strip.reshape(SHAPE), first, axis=1)

    def template(self, number):
        """It counts as upright. The rare splice that is nearly all masked gives way to another."""
        pose = Pose("upright")
        try:
            return irisgrid.Template(self.strip(number).tobytes(), number.to_bytes(16), pose=pose)
        except irisgrid.RejectedImage:
            return self.template(number + 10**12)
