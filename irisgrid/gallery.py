"""A gallery, the same to its user in process and through a cluster's queue."""

import copy
import itertools
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from cluster.requests import (
    STRETCH,
    Answer,
    Dedupe,
    Delete,
    Describe,
    Duplicate,
    Enrol,
    Fetch,
    Held,
    Identify,
    Record,
    Request,
    Status,
)
from irisgrid.inputs.extraction import Extracted, Extractor, usable
from irisgrid.inputs.samples import Image, Probe, Sample, as_numbers
from irisgrid.location import Location
from irisgrid.progress import Progress, evenly, silently
from irisgrid.results import Enrolment, Identification, failure_of
from irisgrid.searching import conclude, prepare, search_options
from scheduler.options import DEFAULT_FALSE_PAIRS, DEFAULT_TIMEOUT, SearchOptions
from workers.cores import core_count, map_in_order
from workers.errors import InvalidRequest, IrisgridError
from workers.eyes import Eye
from workers.template import Template

#: Records committed together.
ENROL_BATCH = 64
#: Requests kept under way in a cluster, so that they can share its calls.
QUEUED = 30


def open(location: str | os.PathLike[str], timeout: float = DEFAULT_TIMEOUT) -> "Gallery":
    """A gallery in a directory or in PostgreSQL, or at a cluster's queue URL.

    The first enrolment creates it. `timeout` is how many seconds to wait for a cluster's answer.
    """
    return Gallery(location, timeout)


class Gallery:
    """Safe to share between threads."""

    def __init__(self, location: str | os.PathLike[str], timeout: float = DEFAULT_TIMEOUT) -> None:
        self.location, self.extractor = Location(location, timeout), Extractor()
        self._envelope: dict[str, Any] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.location.close()

    def exists(self) -> bool:
        """False until something has been enrolled there."""
        return self.location.exists()

    def on_behalf_of(self, caller: str, request_id: str | None = None) -> Self:
        """The same gallery, with `caller` in the audit record.

        With a `request_id`, use it for one enrolment or deletion, which a repeat will not redo.
        """
        view = copy.copy(self)
        view._envelope = {"caller": caller, **({"id": request_id} if request_id else {})}
        return view

    def measure(self, names: Sequence[str], noise: Sequence[float] = ()) -> None:
        """Keep these measurements from now on. `noise` gives their within-person deviations."""
        self.run(Enrol((), tuple(names), tuple(map(float, noise))))

    def enroll(
        self,
        subject: str,
        image: Image,
        *,
        eye: Eye | None = None,
        measurements: Mapping[str, float] | None = None,
    ) -> bool:
        """Add an image, or a record's usable ones, or raise RejectedImage.

        False if the subject already has the picture.
        """
        sample = Sample(image, subject, eye, measurements or {})
        usable(found := self.extractor(sample))
        results = self.enroll_extracted([(sample, one) for one in found], strict=True)
        return any(result.status == "enrolled" for result in results)

    def enroll_many(self, samples: Iterable[Sample]) -> Iterator[Enrolment]:
        """Enrol on all cores as the results are read. Each is stored by the time it is yielded."""

        def extract(sample: Sample) -> list[tuple[Sample, Extracted]]:
            return [(sample, one) for one in self.extractor(sample)]

        pictures = itertools.chain.from_iterable(map_in_order(extract, samples, 2 * core_count()))
        while batch := list(itertools.islice(pictures, ENROL_BATCH)):
            yield from self.enroll_extracted(batch)

    def enroll_extracted(
        self, pictures: Sequence[tuple[Sample, Extracted]], strict: bool = False
    ) -> list[Enrolment]:
        """One write. If `strict`, a wrong name or measurement raises, and nothing is added."""
        made = [_record(sample, one, strict) for sample, one in pictures]
        records = tuple(record for record in made if isinstance(record, Record))
        names = dict.fromkeys(name for record in records for name in record.measurements)
        new = iter(self.run(Enrol(records, tuple(names))) if records else ())
        return [
            Enrolment(one.name, sample.subject, "enrolled" if next(new) else "already_enrolled")
            if isinstance(record, Record)
            else Enrolment(one.name, sample.subject, failure_of(record), str(record))
            for (sample, one), record in zip(pictures, made, strict=True)
        ]

    def identify(
        self, *images: Image, measurements: Mapping[str, float] | None = None, **options: Any
    ) -> Identification:
        """Search for the person whose eye or eyes these are, or raise RejectedImage.

        The options are the fields of `SearchOptions`: `all`, `fpir`, `shortlist`, `exclude`,
        `among`, `any_rotation`, `covariance`, `oracle` and `threshold`.
        """
        self.location.backend()
        samples = tuple(Sample(image, measurements=measurements or {}) for image in images)
        name = ", ".join(str(image) for image in images if isinstance(image, str | os.PathLike))
        return self.search(Probe(name, samples), search_options(options))

    def identify_many(self, probes: Iterable[Probe], **options: Any) -> Iterator[Identification]:
        """Search on all cores, and yield a result for each probe, in order, whatever goes wrong."""
        self.location.backend()
        settings = search_options(options)

        def answer(probe: Probe) -> Identification:
            try:
                return self.search(probe, settings)
            except IrisgridError as error:
                return Identification(probe.name, failure_of(error), str(error))

        return map_in_order(
            answer, probes, core_count() + (QUEUED if self.location.is_queue else 1)
        )

    def dedupe(
        self, false_pairs: float = DEFAULT_FALSE_PAIRS, progress: Progress = silently
    ) -> list[Duplicate]:
        """All pairs of subjects who are one person, best first.

        `false_pairs` is how many wrong pairs to expect in the whole run. Work is saved as it is
        done, so a later run compares only what is left or new.
        """
        if not 0 < false_pairs < math.inf:
            raise InvalidRequest("the number of false pairs must be above 0")
        status, best = self.status(), dict[tuple[str, str], Duplicate]()
        threshold = 10 * math.log10(max(1, math.comb(status.templates, 2)) / false_pairs)
        starts = evenly(range(0, status.newest, STRETCH))
        requests = (Dedupe(n, min(n + STRETCH, status.newest), threshold) for n in starts)
        threads = status.shards if self.location.is_queue else core_count()
        for found in progress(map_in_order(self.run, requests, threads), len(starts), "Comparing"):
            for pair in found:
                best[pair.subjects] = max(
                    pair, best.get(pair.subjects, pair), key=lambda d: d.score
                )
        return sorted(best.values(), key=lambda pair: (-pair.score, pair.subjects))

    def templates(self, subject: str) -> tuple[Held, ...]:
        """What is enrolled of a subject: each has `.eye` and `.template`."""
        return self.run(Fetch(subject))

    def delete(self, *subjects: str) -> dict[str, int]:
        """Remove subjects, and say how many templates each had."""
        subjects = tuple(dict.fromkeys(subjects))
        return dict(zip(subjects, self.run(Delete(subjects)), strict=True))

    def status(self) -> Status:
        return self.run(Describe())

    def reshard(self, count: int) -> None:
        """Change the number of a running cluster's shards, and wait until the new ones serve."""
        self.location.queue().reshard(count)

    def search(self, probe: Probe, options: SearchOptions) -> Identification:
        ready = prepare(probe, self.extractor)
        found = self.run(Identify(ready.templates, ready.measurements, options))
        return conclude(probe.name, ready.reason, found)

    def run(self, request: Request[Answer]) -> Answer:
        backend = self.location.backend(create=isinstance(request, Enrol))
        return backend.run(replace(request, **self._envelope) if self._envelope else request)


def _record(sample: Sample, one: Extracted, strict: bool) -> Record | IrisgridError:
    if not isinstance(one.outcome, Template):
        return one.outcome
    try:
        return Record(sample.subject or "", one.outcome, one.eye, as_numbers(sample.measurements))
    except InvalidRequest as error:
        if strict:
            raise
        return error
