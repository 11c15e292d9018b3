"""From one person's images to a registration or an authentication."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypedDict, Unpack

from cluster.model.answers import Authentication, Registration
from cluster.model.capture import Record
from cluster.model.case import DuplicateCheck
from cluster.model.names import canonical, check_name
from cluster.registry.authenticating import Authenticate
from cluster.registry.identifying import TurnAway
from cluster.registry.registering import Register
from irisgrid.gallery.connection import Connection
from irisgrid.gallery.enrolment import as_record
from irisgrid.gallery.results import Failure, failure_of, problems_in
from irisgrid.inputs.captures import telling
from irisgrid.inputs.extractor import Extracted
from irisgrid.inputs.samples import Image, Sample
from workers.cores import map_in_order
from workers.errors import InvalidRequest, IrisgridError, RejectedImage
from workers.label import Eye
from workers.template.problems import most_telling
from workers.template.template import Template


class RegisterOptions(TypedDict, total=False):
    """They are explained as fields of `Register`."""

    measures: Sequence[str]
    noise: Sequence[float]
    allow_erased: bool
    fpir: float | None
    any_rotation: bool
    exception: str | None


@dataclass(frozen=True)
class _Presented:
    """One person's usable images, and why the others are not."""

    records: tuple[Record, ...]
    #: What to call each of the usable ones.
    called: tuple[str, ...]
    #: These two are about the others.
    reason: str | None
    problems: tuple[str, ...]
    #: `error` if a file, or its row in a manifest, could not be read at all.
    failure: Failure


def register(
    connection: Connection,
    subject: str | None,
    samples: Sequence[Sample],
    **options: Unpack[RegisterOptions],
) -> Registration:
    given = _present(connection.extractor.of_each(samples))
    if given.failure == "error" or (samples and not given.records):
        connection.note(TurnAway("register", subject, given.failure == "error", given.problems))
        return Registration(subject, given.failure, given.reason, given.problems)
    terms: dict[str, Any] = {**options, "called": given.called}
    terms["measures"] = tuple(options.get("measures", ()))
    terms["noise"] = tuple(map(float, options.get("noise", ())))
    request = Register(subject or "", given.records, **terms)
    answer = connection.run(request)
    return replace(
        answer,
        reason=_joined(answer.reason, given.reason),
        problems=most_telling((*given.problems, *answer.problems)),
    )


def register_many(
    connection: Connection, samples: Iterable[Sample], **options: Unpack[RegisterOptions]
) -> Iterator[Registration]:
    DuplicateCheck(options.get("fpir"))

    def register_one(numbered: tuple[int, list[Sample]]) -> Registration:
        number, own = numbered
        try:
            return register(connection.for_write(number), own[0].subject, own, **options)
        except IrisgridError as error:
            return Registration(own[0].subject, failure_of(error), str(error))

    return map_in_order(register_one, enumerate(by_person(samples)), connection.searches_at_once)


def authenticate(
    connection: Connection, samples: Sequence[Sample], fmr: float | None, any_rotation: bool
) -> Authentication:
    if not samples:
        raise InvalidRequest("give at least one image")
    given = _present([(samples[0], one) for one in connection.extractor.of_all(samples)])
    answer = connection.run(
        Authenticate(samples[0].subject or "", given.records, fmr, any_rotation)
    )
    if given.records or answer.status == "unknown_subject":
        return replace(answer, reason=_joined(answer.reason, given.reason))
    return replace(answer, status=given.failure, reason=given.reason)


def by_person(samples: Iterable[Sample]) -> list[list[Sample]]:
    """In order of first appearance. A sample without a subject stands alone."""
    people: dict[str | int, list[Sample]] = {}
    for place, sample in enumerate(samples):
        people.setdefault(canonical(sample.subject or "") or place, []).append(sample)
    return list(people.values())


def samples_of(
    subject: str,
    images: Sequence[Image],
    eyes: Sequence[Eye | None],
    measurements: Mapping[str, float] | None = None,
) -> list[Sample]:
    check_name(subject)
    if len(eyes) not in (0, len(images)):
        raise InvalidRequest("give either no `eyes`, or one for each image")
    labelled = zip(images, eyes or [None] * len(images), strict=True)
    return [Sample(image, subject, eye, measurements or {}) for image, eye in labelled]


def _present(extracted: Sequence[tuple[Sample, Extracted]]) -> _Presented:
    records, called, reasons = [], [], []
    told = {id(one): one.outcome for one in telling([one for _, one in extracted])}
    for number, (sample, one) in enumerate(extracted, 1):
        name = one.name or f"image {number}"
        if isinstance(one.outcome, Template):
            records.append(record := as_record(sample, one, one.outcome))
            called.append(record.source or name)
        elif id(one) in told:
            reasons.append(f"{name}: {one.outcome}")
    failed = [outcome for outcome in told.values() if not isinstance(outcome, Template)]
    failure: Failure = "rejected" if all(isinstance(e, RejectedImage) for e in failed) else "error"
    return _Presented((*records,), (*called,), _joined(*reasons), problems_in(failed), failure)


def _joined(*reasons: str | None) -> str | None:
    return "; ".join(filter(None, reasons)) or None
