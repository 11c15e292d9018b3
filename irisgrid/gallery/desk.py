"""A registry's front desk: registering people, and checking claims of identity."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from cluster.model.names import canonical, check_name
from cluster.model.records import Record
from cluster.registry.answers import Authentication, Registration
from cluster.registry.registering import Authenticate, Register
from cluster.requests import MAX_RECORDS
from irisgrid.gallery.connection import GalleryHandle, record_of
from irisgrid.gallery.results import failure_of, problems_in
from irisgrid.inputs.samples import Image, Sample
from scheduler.options import SearchOptions
from workers.cores import map_in_order
from workers.errors import InvalidRequest, IrisgridError, RejectedImage
from workers.eyes import Eye
from workers.template.template import Template


@dataclass(frozen=True)
class _Presented:
    """One person's usable images, and why the others are not."""

    records: tuple[Record, ...]
    reason: str | None
    problems: tuple[str, ...]
    #: Whether a file, or its row in a manifest, could not be read at all.
    unreadable: bool


class FrontDesk(GalleryHandle):
    def register(
        self,
        subject: str,
        *images: Image,
        eyes: Sequence[Eye | None] = (),
        measurements: Mapping[str, float] | None = None,
        allow_erased: bool = False,
        fpir: float | None = None,
        any_rotation: bool = False,
    ) -> Registration:
        """Enrol a person, unless they are there already. `eyes` has a label for each image.

        An image that cannot be used gives a status, and raises nothing.
        """
        samples = _samples(subject, images, eyes, measurements)
        return self.register_samples(
            samples, allow_erased=allow_erased, fpir=fpir, any_rotation=any_rotation
        )

    def register_many(self, samples: Iterable[Sample], **options: Any) -> Iterator[Registration]:
        """Register each subject with all their samples, on all cores, whatever goes wrong.

        The options are those of `register`, and `measures` and `noise` as for `enroll_many`.
        """
        SearchOptions(fpir=options.get("fpir"))

        def register(numbered: tuple[int, list[Sample]]) -> Registration:
            number, own = numbered
            try:
                return self.for_write(number).register_samples(own, **options)
            except IrisgridError as error:
                return Registration(own[0].subject, failure_of(error), str(error))

        return map_in_order(register, enumerate(by_person(samples)), self.searches_at_once)

    def register_samples(
        self,
        samples: Sequence[Sample],
        measures: Sequence[str] = (),
        noise: Sequence[float] = (),
        **options: Any,
    ) -> Registration:
        """One person's."""
        given = self._extract(samples)
        if given.unreadable or not given.records:
            status: Any = "error" if given.unreadable else "rejected"
            return Registration(samples[0].subject, status, given.reason, given.problems)
        request = Register(given.records, tuple(measures), tuple(map(float, noise)), **options)
        answer = self.run(request)
        return replace(answer, reason=_joined(answer.reason, given.reason), problems=given.problems)

    def authenticate(
        self,
        subject: str,
        *images: Image,
        eyes: Sequence[Eye | None] = (),
        fmr: float | None = None,
        any_rotation: bool = False,
    ) -> Authentication:
        """Say whether these are the eyes of the subject who is claimed."""
        return self.authenticate_samples(_samples(subject, images, eyes), fmr, any_rotation)

    def authenticate_samples(
        self, samples: Sequence[Sample], fmr: float | None = None, any_rotation: bool = False
    ) -> Authentication:
        given = self._extract(samples)
        answer = self.run(Authenticate(samples[0].subject or "", given.records, fmr, any_rotation))
        if given.records or answer.status == "unknown_subject":
            return replace(answer, reason=_joined(answer.reason, given.reason))
        status: Any = "error" if given.unreadable else "rejected"
        return replace(answer, status=status, reason=given.reason)

    def _extract(self, samples: Sequence[Sample]) -> _Presented:
        records, reasons, outcomes = [], [], list[object]()
        for sample in samples:
            for one in self.extractor(sample):
                outcomes.append(one.outcome)
                if len(outcomes) > MAX_RECORDS:
                    raise InvalidRequest(f"one person is given with at most {MAX_RECORDS} images")
                if isinstance(one.outcome, Template):
                    records.append(record_of(sample, one, one.outcome))
                else:
                    reasons.append(f"{one.name or f'image {len(outcomes)}'}: {one.outcome}")
        unreadable = not all(isinstance(one, Template | RejectedImage) for one in outcomes)
        return _Presented(tuple(records), _joined(*reasons), problems_in(outcomes), unreadable)


def by_person(samples: Iterable[Sample]) -> list[list[Sample]]:
    """In order of first appearance. A sample without a subject stands alone."""
    people: dict[str | int, list[Sample]] = {}
    for place, sample in enumerate(samples):
        people.setdefault(canonical(sample.subject or "") or place, []).append(sample)
    return list(people.values())


def _samples(
    subject: str,
    images: Sequence[Image],
    eyes: Sequence[Eye | None],
    measurements: Mapping[str, float] | None = None,
) -> list[Sample]:
    check_name(subject)
    if not images or len(eyes) not in (0, len(images)):
        raise InvalidRequest("give at least one image, and either no `eyes` or one for each image")
    labelled = zip(images, eyes or [None] * len(images), strict=True)
    return [Sample(image, subject, eye, measurements or {}) for image, eye in labelled]


def _joined(*reasons: str | None) -> str | None:
    return "; ".join(filter(None, reasons)) or None
