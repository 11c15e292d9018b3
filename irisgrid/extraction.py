"""Templates from users' images and records, on every core when there are many."""

import itertools
import os
import signal
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2

from irisgrid.samples import Image, Sample
from workers.cores import core_count
from workers.errors import InvalidRequest, IrisgridError, RejectedImage, UnreadableInput
from workers.extraction import analyse
from workers.eyes import Eye
from workers.reading.limits import MAX_IMAGES
from workers.reading.pictures import Picture, read_pictures
from workers.template import Template

#: Threads share too much of the work to scale, but processes take a second or two to start.
PROCESSES_AFTER = 300
#: Held while an image is worked on in this process, which bounds the memory that large ones take.
decoding = threading.BoundedSemaphore(core_count())


@dataclass(frozen=True)
class Extracted:
    """What became of one of a sample's pictures."""

    name: str
    eye: Eye | None
    outcome: Template | IrisgridError


def extract(image: Image, eye: Eye | None = None) -> Template:
    """Make the template of a path, a file's bytes or an array, or raise RejectedImage.

    `eye` chooses from a record that holds both.
    """
    found = [one for one in extract_sample(Sample(image)) if not eye or one.eye in (eye, None)]
    if len(found) != 1:
        wanted = f"of the {eye} eye" if eye else "and a template is of one: say which eye"
        raise UnreadableInput(f"the record holds {len(found)} images {wanted}")
    return usable(found)[0]


def usable(found: Sequence[Extracted]) -> list[Template]:
    """The templates, or if there is none, raise the first error."""
    templates = [one.outcome for one in found if isinstance(one.outcome, Template)]
    errors = [one.outcome for one in found if isinstance(one.outcome, IrisgridError)]
    if errors and not templates:
        raise errors[0]
    return templates


def extract_sample(sample: Sample) -> list[Extracted]:
    if sample.problem:
        return [Extracted(sample.name, sample.eye, UnreadableInput(sample.problem))]
    if isinstance(sample.image, Template):
        return [Extracted(sample.name, sample.eye, sample.image)]
    try:
        pictures = read_pictures(sample.image)
    except IrisgridError as error:
        return [Extracted(sample.name, sample.eye, error.with_traceback(None))]
    return [
        Extracted(sample.name + suffix, picture.eye or sample.eye, _template(picture))
        for picture, suffix in zip(pictures, suffixes(pictures), strict=True)
    ]


def suffixes(pictures: Sequence[Picture]) -> list[str]:
    """What tells a file's pictures apart: `#left` and `#right`, or else `#1`, `#2` and so on."""
    eyes = [picture.eye for picture in pictures]
    if len(eyes) == 1:
        return [""]
    distinct = len(set(eyes) - {None}) == len(eyes)
    return [f"#{eye if distinct else number}" for number, eye in enumerate(eyes, 1)]


def _template(picture: Picture) -> Template | RejectedImage:
    try:
        return analyse(picture.pixels).template
    except RejectedImage as error:
        return error.with_traceback(None)


class Extractor:
    """`extract_sample` for many threads to call. A long run moves on to worker processes."""

    def __init__(self) -> None:
        self._images = itertools.count()

    def __call__(self, sample: Sample) -> list[Extracted]:
        if isinstance(sample.image, Template):
            return extract_sample(sample)
        if core_count() == 1 or next(self._images) < PROCESSES_AFTER:
            with decoding:
                return extract_sample(sample)
        import loky

        # Idle workers end after ten seconds, so they do not outlast a parent that is killed.
        pool = loky.get_reusable_executor(core_count(), initializer=_start_worker)
        try:
            return list(pool.submit(_extract_in, Path.cwd(), sample).result())
        except loky.BrokenProcessPool:
            error = UnreadableInput("a worker process died while this image was read: try again")
            return [Extracted(sample.name, sample.eye, error)]

    def of_all(self, samples: Iterable[Sample]) -> list[Extracted]:
        """The pictures of one request."""
        found: list[Extracted] = []
        for sample in samples:
            found += self(sample)
            if len(found) > MAX_IMAGES:
                raise InvalidRequest(f"a request has at most {MAX_IMAGES} images")
        return found


def _start_worker() -> None:
    cv2.setNumThreads(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _extract_in(directory: Path, sample: Sample) -> list[Extracted]:
    """The caller's working directory may have changed since the worker began."""
    os.chdir(directory)
    return extract_sample(sample)
