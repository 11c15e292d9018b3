"""A gallery, the same to its user in process and through a cluster's queue."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from cluster.control import RequestControl
from cluster.defaults import DEFAULT_TIMEOUT
from cluster.model.answers import Checkup, Duplicate, EnrolledImage, Status
from cluster.model.records import Record
from cluster.registry.enrolling import EnrolPolicy
from cluster.requests import (
    Check,
    Delete,
    Describe,
    DropMeasure,
    Enrol,
    Fetch,
    Identify,
)
from irisgrid.gallery.connection import record_of
from irisgrid.gallery.deduping import pairs_between, pairs_within
from irisgrid.gallery.desk import FrontDesk
from irisgrid.gallery.office import BackOffice
from irisgrid.gallery.results import Enrolment, Identification, failure_of, problems_in
from irisgrid.gallery.searching import conclude, prepare, search_options
from irisgrid.inputs.extraction import Extracted, usable
from irisgrid.inputs.samples import Image, Probe, Sample
from irisgrid.progress import Progress, silently
from scheduler.options import DEFAULT_FALSE_PAIRS, SearchOptions
from workers.cores import core_count, map_in_order
from workers.errors import InvalidRequest, IrisgridError
from workers.eyes import Eye
from workers.template.template import Template

#: Records committed together.
ENROL_BATCH = 64


def open(location: str | os.PathLike[str], timeout: float = DEFAULT_TIMEOUT) -> "Gallery":
    """A gallery in a directory or in PostgreSQL, or at a cluster's queue URL.

    The first enrolment creates it. `timeout` is how many seconds to wait for a cluster's answer.
    """
    return Gallery(location, timeout)


class Gallery(FrontDesk, BackOffice):
    """Safe to share between threads."""

    def measure(self, names: Sequence[str], noise: Sequence[float] = ()) -> None:
        """Keep these measurements from now on. `noise` gives their within-person deviations."""
        self.run(Enrol((), tuple(names), tuple(map(float, noise))))

    def drop_measure(self, name: str) -> None:
        """Stop keeping a measurement, and erase its values."""
        self.run(DropMeasure(name))

    def enroll(
        self,
        subject: str,
        image: Image,
        *,
        eye: Eye | None = None,
        measurements: Mapping[str, float] | None = None,
        force: bool = False,
    ) -> bool:
        """Add an image, or a record's usable ones, or raise RejectedImage.

        False if the subject already has the picture. Without `force`, an image that plainly is not
        the subject's eye raises InvalidRequest.
        """
        sample = Sample(image, subject, eye, measurements or {})
        usable(found := self.extractor(sample))
        policy = EnrolPolicy(force, all_or_none=True)
        results = self.enroll_extracted([(sample, one) for one in found], policy)
        return any(result.status == "enrolled" for result in results)

    def enroll_many(
        self,
        samples: Iterable[Sample],
        *,
        force: bool = False,
        measures: Sequence[str] = (),
        noise: Sequence[float] = (),
    ) -> Iterator[Enrolment]:
        """Enrol on all cores as the results are read. Each is stored by the time it is yielded.

        `measures` and `noise` are as for `measure`, but are kept only once an image is enrolled.
        """

        def extract(sample: Sample) -> list[tuple[Sample, Extracted]]:
            return [(sample, one) for one in self.extractor(sample)]

        pictures = itertools.chain.from_iterable(map_in_order(extract, samples, 2 * core_count()))
        batches = iter(lambda: list(itertools.islice(pictures, ENROL_BATCH)), [])
        for number, batch in enumerate(batches):
            view = self.for_write(number)
            yield from view.enroll_extracted(batch, EnrolPolicy(force), measures, noise)

    def enroll_extracted(
        self,
        pictures: Sequence[tuple[Sample, Extracted]],
        policy: EnrolPolicy,
        measures: Sequence[str] = (),
        noise: Sequence[float] = (),
    ) -> list[Enrolment]:
        """One write."""
        made = [_record(sample, one, policy.all_or_none) for sample, one in pictures]
        records = tuple(record for record in made if isinstance(record, Record))
        request = Enrol(records, tuple(measures), tuple(map(float, noise)), policy)
        answers = iter(self.run(request) if records else ())
        return [
            _enrolment(one, sample, next(answers) if isinstance(record, Record) else record)
            for (sample, one), record in zip(pictures, made, strict=True)
        ]

    def identify(
        self, *images: Image, measurements: Mapping[str, float] | None = None, **options: Any
    ) -> Identification:
        """Search for the person whose eye or eyes these are, or raise RejectedImage.

        The options are the fields of `SearchOptions`: `all`, `fpir`, `shortlist`, `exclude`,
        `among`, `any_rotation`, `covariance`, `oracle`, `threshold` and `upright`.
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
                problems = problems_in([error])
                return Identification(probe.name, failure_of(error), str(error), problems=problems)

        return map_in_order(answer, probes, self.searches_at_once)

    def dedupe(
        self,
        false_pairs: float = DEFAULT_FALSE_PAIRS,
        progress: Progress = silently,
        against: "Gallery | None" = None,
    ) -> list[Duplicate]:
        """All pairs of subjects who are one person, best first: here, or one here and one there.

        `false_pairs` is how many wrong pairs to expect in the whole run. Within a gallery, each
        pair gets a case, and work is saved as it is done, so a later run does only what is left.
        """
        if against:
            return pairs_between(self, against, false_pairs, progress)
        return self.open_cases(pairs_within(self, false_pairs, progress))

    def templates(self, subject: str) -> tuple[EnrolledImage, ...]:
        """What is enrolled of a subject: each with its `eye`, `template` and `capture` number."""
        return self.run(Fetch(subject))

    def delete(self, *subjects: str) -> dict[str, int]:
        """Remove subjects, and say how many templates each had."""
        subjects = tuple(dict.fromkeys(subjects))
        return dict(zip(subjects, self.run(Delete(subjects)), strict=True))

    def check(
        self, repair: bool = False, progress: Callable[[int, int], None] = lambda *_: None
    ) -> Checkup:
        """Verify every record. With `repair`, remove the damaged ones, so the rest can serve."""
        return self.run(Check(repair), RequestControl(progress))

    def status(self) -> Status:
        return self.run(Describe())

    def reshard(self, count: int) -> None:
        """Change the number of a running cluster's shards, and wait until the new ones serve."""
        self.location.queue().reshard(count)

    def search(self, probe: Probe, options: SearchOptions) -> Identification:
        ready = prepare(probe, self.extractor)
        found = self.run(Identify(ready.templates, ready.measurements, options))
        return conclude(probe.name, ready.reason, ready.problems, found)


def _record(sample: Sample, one: Extracted, strict: bool) -> Record | IrisgridError:
    if not isinstance(one.outcome, Template):
        return one.outcome
    try:
        return record_of(sample, one, one.outcome)
    except InvalidRequest as error:
        if strict:
            raise
        return error


def _enrolment(one: Extracted, sample: Sample, outcome: bool | str | IrisgridError) -> Enrolment:
    problems = problems_in([one.outcome])
    if isinstance(outcome, bool):
        status: Any = "enrolled" if outcome else "already_enrolled"
        return Enrolment(one.name, sample.subject, status, None, problems)
    error = InvalidRequest(outcome) if isinstance(outcome, str) else outcome
    return Enrolment(one.name, sample.subject, failure_of(error), str(error), problems)
