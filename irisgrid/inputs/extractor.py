"""Templates from users' images and records, on every core when there are many."""

import atexit
import os
import signal
import threading
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import BrokenExecutor
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import loky
import PIL.Image

from irisgrid.inputs.samples import Sample
from workers.cores import core_count
from workers.errors import InvalidRequest, IrisgridError, RejectedImage, UnreadableInput
from workers.label import Eye
from workers.reading.limits import MAX_IMAGES
from workers.reading.pictures import Picture, read_pictures
from workers.reading.pillow_images import pixels_of
from workers.template.extraction import analyse
from workers.template.template import Template

#: Threads share too much of the work to scale, but processes take a second or two to start.
PROCESSES_AFTER = 300
#: A busy spell ends after this many idle seconds.
PAUSE = 5
#: Seconds between a worker's looks at whether its parent lives.
ORPHAN_CHECK = 0.5
#: Held while an image is worked on in this process, which bounds the memory that large ones take.
decoding = threading.BoundedSemaphore(core_count())
_making_pool = threading.Lock()


@dataclass(frozen=True)
class Extracted:
    """What became of one of a sample's pictures."""

    name: str
    eye: Eye | None
    outcome: Template | IrisgridError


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
    """`extract_sample` for many threads to call. A long busy spell moves on to worker processes."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._under_way = self._overlapping = 0
        self._latest = 0.0

    def __call__(self, sample: Sample) -> list[Extracted]:
        if isinstance(sample.image, Template):
            return extract_sample(sample)
        with self._lock:
            if time.monotonic() - self._latest > PAUSE:
                self._overlapping = 0
            self._overlapping += self._under_way > 0
            self._under_way, self._latest = self._under_way + 1, time.monotonic()
        try:
            if self._overlapping >= PROCESSES_AFTER and core_count() > 1:
                return _in_process_pool(sample)
            with decoding:
                return extract_sample(sample)
        finally:
            with self._lock:
                self._under_way, self._latest = self._under_way - 1, time.monotonic()

    def of_all(self, samples: Iterable[Sample]) -> list[Extracted]:
        """The pictures of one request."""
        found: list[Extracted] = []
        for sample in samples:
            found += self(sample)
            if len(found) > MAX_IMAGES:
                raise InvalidRequest(f"a request has at most {MAX_IMAGES} images")
        return found


@cache
def _pool() -> Any:
    """Workers end when idle, to give their memory back."""
    # A pool that is collected only as the interpreter ends prints an error.
    atexit.register(_pool.cache_clear)
    return loky.ProcessPoolExecutor(
        core_count(), timeout=2 * PAUSE, initializer=_start_worker, initargs=(os.getpid(),)
    )


def _in_process_pool(sample: Sample) -> list[Extracted]:
    with _making_pool:
        pool = _pool()
    try:
        # A Pillow image would lose its tie to its file on the way to a worker.
        if isinstance(sample.image, PIL.Image.Image):
            sample = replace(sample, image=pixels_of(sample.image))
        return list(pool.submit(_extract_in, Path.cwd(), sample).result())
    except UnreadableInput as unreadable:
        return [Extracted(sample.name, sample.eye, unreadable.with_traceback(None))]
    except BrokenExecutor:
        _pool.cache_clear()
        error = UnreadableInput("a worker process died while this image was read: try again")
        return [Extracted(sample.name, sample.eye, error)]


def _start_worker(parent: int) -> None:
    cv2.setNumThreads(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()


def _end_with(parent: int) -> None:
    """A parent that is killed cannot stop its workers, but they are then given another."""
    while os.getppid() == parent:
        time.sleep(ORPHAN_CHECK)
    os._exit(1)


def _extract_in(directory: Path, sample: Sample) -> list[Extracted]:
    """The caller's working directory may have changed since the worker began."""
    os.chdir(directory)
    return extract_sample(sample)
