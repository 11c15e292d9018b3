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

from irisgrid.inputs.captures import read_captures, thinned
from irisgrid.inputs.samples import Sample
from workers.cores import core_count, map_in_order
from workers.errors import InvalidRequest, IrisgridError, UnreadableInput
from workers.label import Eye
from workers.reading.limits import MAX_BURST, MAX_IMAGES
from workers.reading.pillow_images import pixels_of
from workers.template.file import is_template_file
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
    """What became of one of a sample's captures."""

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
        if isinstance(sample.image, str | os.PathLike) and is_template_file(Path(sample.image)):
            return [Extracted(sample.name, sample.eye, Template.load(sample.image))]
        found = read_captures(sample.image)
    except IrisgridError as error:
        return [Extracted(sample.name, sample.eye, error.with_traceback(None))]
    return [Extracted(sample.name + c.suffix, c.eye or sample.eye, c.outcome) for c in found]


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
        """The captures of one request. If they are too many, the best of each eye."""
        found = [one for _, one in self.of_each(samples)]
        found = thinned(found) if len(found) > MAX_IMAGES else found
        if sum(isinstance(one.outcome, Template) for one in found) > MAX_IMAGES:
            raise InvalidRequest(f"a request has at most {MAX_IMAGES} images of different eyes")
        return found

    def of_each(self, samples: Iterable[Sample]) -> list[tuple[Sample, Extracted]]:
        """One person's captures, each with its sample."""
        too_many = InvalidRequest(f"one person is given with at most {MAX_BURST} images")
        if len(listed := list(samples)) > MAX_BURST:
            raise too_many
        each = map_in_order(self, listed) if len(listed) > 2 else map(self, listed)
        found: list[tuple[Sample, Extracted]] = []
        for sample, some in zip(listed, each, strict=True):
            found += ((sample, one) for one in some)
            if len(found) > MAX_BURST:
                raise too_many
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
