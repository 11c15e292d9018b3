"""A gallery, the same to its user in process and through a cluster's queue."""

import itertools
import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

from cluster.local import open_local
from cluster.requests import Backend, Delete, Describe, Enrol, Identify, Record, Status
from cluster.store.database import FILE_NAME
from irisgrid.matching import extract, try_extract
from irisgrid.results import Enrolment, Identification, failure_of
from irisgrid.samples import Image, Probe, Sample
from scheduler.options import SearchOptions
from scheduler.results import Eye
from workers.cores import core_count, map_in_order
from workers.errors import GalleryError, InvalidRequest, IrisgridError
from workers.template import Template

QUEUE_SCHEMES = ("redis://", "rediss://", "unix://")
#: Records committed together.
ENROL_BATCH = 64
#: Searches kept under way in a cluster, so that they can share its calls.
QUEUED_SEARCHES = 24


def open(location: str | os.PathLike[str]) -> "Gallery":
    """A gallery in a directory, which the first enrolment creates, or at a cluster's queue URL."""
    return Gallery(location)


class Gallery:
    """Safe to share between threads."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        self._location = os.fspath(location)
        self._remote = self._location.startswith(QUEUE_SCHEMES)
        if "://" in self._location and not self._remote:
            raise GalleryError(f"a gallery is a directory or a {', '.join(QUEUE_SCHEMES)} URL")
        self._directory = Path(location).absolute()
        self._opened: Backend | None = None
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            if self._opened:
                self._opened.close()
            self._opened = None

    def exists(self) -> bool:
        """False for a directory in which nothing has been enrolled yet."""
        return self._remote or (self._directory / FILE_NAME).exists()

    def measure(self, names: Sequence[str], noise: Sequence[float] = ()) -> None:
        """Keep these measurements from now on. `noise` gives their within-person deviations."""
        request = Enrol((), tuple(names), tuple(map(float, noise)))
        self._backend(create=True).run(request)

    def enroll(
        self,
        subject: str,
        image: Image,
        *,
        eye: Eye | None = None,
        measurements: Mapping[str, float] | None = None,
    ) -> bool:
        """Add one image, or raise RejectedImage. False if the subject already has this picture."""
        record = Record(subject, extract(image), eye, _numbers(measurements))
        return self._enrol([record])[0]

    def enroll_many(self, samples: Iterable[Sample]) -> Iterator[Enrolment]:
        """Enrol on all cores as the results are read. Each is stored by the time it is yielded."""
        prepared = map_in_order(lambda sample: (sample, _record(sample)), samples)
        while batch := list(itertools.islice(prepared, ENROL_BATCH)):
            new = iter(self._enrol([record for _, record in batch if isinstance(record, Record)]))
            for sample, record in batch:
                outcome = partial(Enrolment, sample.name, sample.subject)
                if isinstance(record, Record):
                    yield outcome("enrolled" if next(new) else "already_enrolled")
                else:
                    yield outcome(failure_of(record), str(record))

    def identify(
        self, *images: Image, measurements: Mapping[str, float] | None = None, **options: Any
    ) -> Identification:
        """Search for the person whose eye or eyes these are, or raise RejectedImage.

        The options are the fields of `SearchOptions`: `all`, `fpir`, `shortlist`, `exclude`,
        `any_rotation`, `covariance`, `oracle` and `threshold`.
        """
        samples = tuple(Sample(image, measurements=_numbers(measurements)) for image in images)
        name = ", ".join(str(image) for image in images if isinstance(image, str | os.PathLike))
        return _search(self._backend(), _options(options), Probe(name, samples))

    def identify_many(self, probes: Iterable[Probe], **options: Any) -> Iterator[Identification]:
        """Search on all cores, and yield a result for each probe, in order, whatever goes wrong."""
        backend, settings = self._backend(), _options(options)

        def answer(probe: Probe) -> Identification:
            try:
                return _search(backend, settings, probe)
            except IrisgridError as error:
                return Identification(probe.name, failure_of(error), str(error))

        threads = core_count() + QUEUED_SEARCHES * self._remote
        return map_in_order(answer, probes, threads)

    def delete(self, *subjects: str) -> dict[str, int]:
        """Remove subjects, and say how many templates each had."""
        subjects = tuple(dict.fromkeys(subjects))
        return dict(zip(subjects, self._backend().run(Delete(subjects)), strict=True))

    def status(self) -> Status:
        return self._backend().run(Describe())

    def _enrol(self, records: Sequence[Record]) -> tuple[bool, ...]:
        names = dict.fromkeys(name for record in records for name in record.measurements)
        return self._backend(create=True).run(Enrol(tuple(records), tuple(names)))

    def _backend(self, create: bool = False) -> Backend:
        with self._lock:
            if self._opened:
                return self._opened
            if self._remote:
                from cluster.remote.client import QueueClient

                self._opened = QueueClient(self._location)
            else:
                self._opened = open_local(self._directory, create)
            return self._opened


def _numbers(measurements: Mapping[str, float | None] | None) -> dict[str, float]:
    return {name: float(value) for name, value in (measurements or {}).items() if value is not None}


def _options(options: Mapping[str, Any]) -> SearchOptions:
    exclude = options.get("exclude") or ()
    exclude = (exclude,) if isinstance(exclude, str) else tuple(exclude)
    return SearchOptions(**{**options, "exclude": exclude})


def _record(sample: Sample) -> Record | IrisgridError:
    template = try_extract(sample)
    if not isinstance(template, Template):
        return template
    try:
        return Record(sample.subject or "", template, sample.eye, _numbers(sample.measurements))
    except InvalidRequest as error:
        return error


def _search(backend: Backend, options: SearchOptions, probe: Probe) -> Identification:
    """Search with those of the probe's images that are usable."""
    extracted = [try_extract(sample) for sample in probe.samples]
    templates = tuple(found for found in extracted if isinstance(found, Template))
    errors = {n: found for n, found in enumerate(extracted) if not isinstance(found, Template)}
    if errors and not templates:
        raise errors[0]
    found = backend.run(Identify(templates, _numbers(probe.measurements), options))
    reasons = [f"{probe.samples[n].name or f'image {n + 1}'}: {errors[n]}" for n in errors]
    return Identification(
        probe.name,
        "match" if found.matches else "no_match",
        "; ".join(reasons) or None,
        found.matches,
        found.oracle_calls,
        found.scanned,
    )
