"""From samples to the writes of a bulk enrolment, and from their answers to results."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from cluster.model.answers import Intake
from cluster.model.capture import MAX_RECORDS, Record
from cluster.model.names import canonical
from cluster.registry.enrolling import Enrol, EnrolPolicy
from irisgrid.gallery.connection import Connection
from irisgrid.gallery.results import Enrolment, camera_in, failure_of, problems_in
from irisgrid.inputs.extractor import Extracted, usable
from irisgrid.inputs.samples import Sample, as_numbers
from workers.cores import core_count, map_in_order
from workers.errors import InvalidRequest, IrisgridError, UnreadableInput
from workers.template.template import Template

#: Records committed together, unless that would part a subject's.
ENROL_BATCH = 64


class EnrolTerms(NamedTuple):
    """What all the writes of one call have in common."""

    policy: EnrolPolicy
    measures: tuple[str, ...] = ()
    noise: tuple[float, ...] = ()


class _Image(NamedTuple):
    #: Its sample's place among all.
    place: int
    sample: Sample
    found: Extracted


def as_record(sample: Sample, one: Extracted, template: Template) -> Record:
    """One of a sample's pictures, ready to be stored."""
    path = os.fspath(sample.image) if isinstance(sample.image, str | os.PathLike) else ""
    source = ("" if sample.name else path) + one.name
    return Record(sample.subject or "", template, one.eye, as_numbers(sample.measurements), source)


def enrol_together(
    connection: Connection, samples: Sequence[Sample], terms: EnrolTerms
) -> list[Enrolment]:
    """One subject's, in one write. If a file is damaged, or none is usable, it raises."""
    found = connection.extractor.of_all(samples)
    try:
        for one in found:
            if isinstance(one.outcome, UnreadableInput) and len(samples) > 1:
                raise UnreadableInput(f"{one.name}: {one.outcome}")
        usable(found)
    except IrisgridError:
        connection.note(Enrol((), unusable=len(found)))
        raise
    return _write(connection, [_Image(0, samples[0], one) for one in found], terms)


def enrol_many(
    connection: Connection, samples: Iterable[Sample], terms: EnrolTerms
) -> Iterator[Enrolment]:
    """Each subject's samples are judged together, even where a list has them apart."""

    def extract(numbered: tuple[int, Sample]) -> list[_Image]:
        return [_Image(*numbered, one) for one in connection.extractor(numbered[1])]

    ordered = _by_subject(samples) if isinstance(samples, Sequence) else enumerate(samples)
    done: dict[int, list[Enrolment]] = {}
    following = 0
    for number, batch in enumerate(_batches(map_in_order(extract, ordered, 2 * core_count()))):
        for picture, result in zip(
            batch, _write(connection.for_write(number), batch, terms), strict=True
        ):
            done.setdefault(picture.place, []).append(result)
        while following in done:
            yield from done.pop(following)
            following += 1


def _by_subject(samples: Sequence[Sample]) -> Iterable[tuple[int, Sample]]:
    first: dict[str, int] = {}
    keys = [first.setdefault(canonical(s.subject or ""), n) for n, s in enumerate(samples)]
    return sorted(enumerate(samples), key=lambda numbered: keys[numbered[0]])


def _batches(samples: Iterable[list[_Image]]) -> Iterator[list[_Image]]:
    batch: list[_Image] = []
    for pictures in samples:
        is_full = (
            len(batch) >= ENROL_BATCH and batch[-1].sample.subject != pictures[0].sample.subject
        )
        if is_full or len(batch) + len(pictures) > MAX_RECORDS:
            yield batch
            batch = []
        batch += pictures
    yield from [batch] if batch else []


def _write(
    connection: Connection, pictures: Sequence[_Image], terms: EnrolTerms
) -> list[Enrolment]:
    made = [_record(sample, one, terms.policy.all_or_none) for _, sample, one in pictures]
    records = tuple(record for record in made if isinstance(record, Record))
    request = Enrol(records, terms.measures, terms.noise, terms.policy, len(made) - len(records))
    if not records:
        connection.note(request)
    answers = iter(connection.run(request) if records else ())
    return [
        _enrolment(one, sample, next(answers) if isinstance(record, Record) else record)
        for (_, sample, one), record in zip(pictures, made, strict=True)
    ]


def _record(sample: Sample, one: Extracted, strict: bool) -> Record | IrisgridError:
    if not isinstance(one.outcome, Template):
        return one.outcome
    try:
        return as_record(sample, one, one.outcome)
    except InvalidRequest as error:
        if strict:
            raise
        return error


def _enrolment(one: Extracted, sample: Sample, outcome: Intake | IrisgridError) -> Enrolment:
    named = problems_in([one.outcome]), camera_in([one.outcome])
    if isinstance(outcome, Intake):
        return Enrolment(one.name, sample.subject, outcome.status, outcome.objection, *named)
    return Enrolment(one.name, sample.subject, failure_of(outcome), str(outcome), *named)
