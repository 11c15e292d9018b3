"""The oracle's side of a search: fetch candidates' strips, compare, and score their subjects."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cluster.model.records import Person
from cluster.store import Reader
from scheduler.fusion import fuse, group_eyes, least_useful
from scheduler.options import SearchOptions
from scheduler.protocols import Candidate, Verdicts
from scheduler.results import Match
from scheduler.views import View, turns_of, views_of
from workers.arrays import Bytes
from workers.oracles.compare import compare_strips
from workers.template.orientation import seen_as
from workers.template.quality import reach
from workers.template.template import Template
from workers.template.turning import reoriented


@dataclass(frozen=True)
class MatchCriteria:
    """What a search fixes once, for every oracle call to judge by."""

    templates: tuple[Template, ...]
    #: Which eye each template shows, numbered.
    eyes: tuple[int, ...]
    views: tuple[View, ...]
    #: Records with higher numbers arrived too late for this search.
    newest: int
    threshold: float
    options: SearchOptions
    #: Whether a candidate first meets only the eye and the way round that its sketch fits best.
    guided: bool = False

    @classmethod
    def of(
        cls,
        templates: tuple[Template, ...],
        newest: int,
        threshold: float,
        options: SearchOptions,
        guided: bool = False,
    ) -> "MatchCriteria":
        strips = [template.strip for template in templates]
        eyes = group_eyes(strips) if options.oracle.combines_eyes else (0,) * len(strips)
        # The lists of names are left behind, as criteria travel with every oracle call.
        options = replace(options, exclude=(), among=None)
        return cls(
            templates, eyes, views_of(templates, options), newest, threshold, options, guided
        )

    @property
    def eyes_of_views(self) -> list[int]:
        return [self.eyes[view.image] for view in self.views]

    def first_views(self, candidate: Candidate) -> tuple[int, ...]:
        if not self.guided:
            return tuple(range(len(self.views)))
        image, orientation = self.views[candidate.view // turns_of(self.options)]
        return tuple(
            number
            for number, view in enumerate(self.views)
            if view.orientation == orientation and self.eyes[view.image] == self.eyes[image]
        )

    def reaches(self, score: float, threshold: float) -> bool:
        return self.options.merit(score) >= self.options.merit(threshold)

    def too_poor(self) -> str | None:
        """Why the probe's own eyes cannot be expected to reach the threshold, if that is so."""
        if not self.options.oracle.calibrated:
            return None
        own = np.diag([reach(template.strip) for template in self.templates])
        best = fuse(own[[view.image for view in self.views]], self.eyes_of_views)
        if best >= self.threshold:
            return None
        return (
            f"the capture is too poor for this search: its own eye would score about {best:.0f}, "
            f"and a match needs {self.threshold:.0f}"
        )

    def cost_of(self, candidates: int) -> int:
        """At most, in upright comparisons."""
        compared = len(self.templates) if self.guided else len(self.views)
        return candidates * compared * self.options.oracle.cost(self.options.any_rotation)


class OracleQuestion(NamedTuple):
    criteria: MatchCriteria
    candidates: Sequence[Candidate]


def judge(store: Reader, questions: Sequence[OracleQuestion]) -> list[Verdicts]:
    """Confirm those records that are promising, and whose subject as a whole is a match."""
    newest = min(question.criteria.newest for question in questions)
    strips = store.strips({c.record for _, candidates in questions for c in candidates}, newest)
    probes = [_ProbeComparisons(criteria, strips) for criteria, _ in questions]
    promising = [
        probe.promising(question.candidates)
        for probe, question in zip(probes, questions, strict=True)
    ]
    if not (records := set().union(*promising)):
        return [{} for _ in questions]
    owners = store.owners_of(records, newest)
    latest = max(question.criteria.newest for question in questions)
    others = {c.record for person in owners.values() for c in person.captures if c.record <= latest}
    strips |= store.strips(others - strips.keys(), newest)
    return [
        probe.verdicts({record: owners[record] for record in some if record in owners})
        for probe, some in zip(probes, promising, strict=True)
    ]


def in_parcels(
    questions: Sequence[OracleQuestion], most: int
) -> Iterator[dict[int, OracleQuestion]]:
    """Parcels of about `most` candidates, to be judged side by side, by the questions' places.

    A subject's records stay together, or each parcel might fetch them all.
    """
    parcel, size = dict[int, list[Candidate]](), 0
    for place, question in enumerate(questions):
        by_subject = defaultdict(list)
        for candidate in question.candidates:
            by_subject[candidate.subject].append(candidate)
        for own in by_subject.values():
            parcel.setdefault(place, []).extend(own)
            if (size := size + len(own)) >= most:
                yield {n: OracleQuestion(questions[n].criteria, some) for n, some in parcel.items()}
                parcel, size = {}, 0
    if parcel:
        yield {n: OracleQuestion(questions[n].criteria, some) for n, some in parcel.items()}


def join_verdicts(
    count: int,
    parcels: Iterable[Mapping[int, OracleQuestion]],
    answers: Iterable[Sequence[Verdicts]],
) -> list[Verdicts]:
    """The verdicts on each of `count` questions, from the answers to their parcels."""
    verdicts: list[dict[int, Match | None]] = [{} for _ in range(count)]
    for parcel, answer in zip(parcels, answers, strict=True):
        for place, some in zip(parcel, answer, strict=True):
            verdicts[place] |= some
    return list(verdicts)


class _ProbeComparisons:
    """One probe's comparisons, of which none is made twice."""

    def __init__(self, criteria: MatchCriteria, strips: Mapping[int, Bytes]) -> None:
        self._criteria, self._strips = criteria, strips
        #: For each record, and each view that it has met: the score and the rotation.
        self._found: defaultdict[int, dict[int, tuple[float, float]]] = defaultdict(dict)

    def promising(self, candidates: Sequence[Candidate]) -> list[int]:
        criteria = self._criteria
        wanted = {c.record: criteria.first_views(c) for c in candidates if c.record in self._strips}
        self._compare(wanted)
        gate = least_useful(criteria.threshold, criteria.eyes)
        return [
            record
            for record in wanted
            if any(criteria.reaches(score, gate) for score, _ in self._found[record].values())
        ]

    def verdicts(self, owners: Mapping[int, Person]) -> Verdicts:
        """If a subject is no match, that settles all their records."""
        people = {person.id: person for person in owners.values()}
        matches = {key: self._match(person) for key, person in people.items()}
        ruled_out = (c.record for key in people if not matches[key] for c in people[key].captures)
        return dict.fromkeys(ruled_out) | {r: matches[person.id] for r, person in owners.items()}

    def _match(self, person: Person) -> Match | None:
        """The same answer whichever of the subject's templates led here."""
        criteria, views = self._criteria, range(len(self._criteria.views))
        captures = [
            c for c in person.captures if c.record <= criteria.newest and c.record in self._strips
        ]
        self._compare(
            {c.record: tuple(v for v in views if v not in self._found[c.record]) for c in captures}
        )
        found = np.array([[self._found[c.record][view] for c in captures] for view in views])
        merits = found[..., 0] * criteria.options.merit(1)
        view, best = np.unravel_index(merits.argmax(), merits.shape)
        score = criteria.options.merit(fuse(merits, criteria.eyes_of_views))
        if not criteria.reaches(score, criteria.threshold):
            return None
        seen = seen_as(criteria.views[view].orientation, float(found[view, best, 1]))
        return Match(person.name, captures[best].eye, score, *seen)

    def _compare(self, wanted: Mapping[int, tuple[int, ...]]) -> None:
        """Compare each record with its views. Those with the same views go in one call."""
        criteria, alike = self._criteria, defaultdict(list)
        for record, views in wanted.items():
            if views:
                alike[views].append(record)
        for views, records in alike.items():
            probes = [
                reoriented(criteria.templates[image].strip, orientation)
                for image, orientation in (criteria.views[view] for view in views)
            ]
            strips, options = [self._strips[record] for record in records], criteria.options
            found = compare_strips(probes, strips, options.oracle, options.any_rotation)
            columns = found.scores.T.tolist(), found.rotations_deg.T.tolist()
            for record, scores, rotations in zip(records, *columns, strict=True):
                self._found[record].update(
                    zip(views, zip(scores, rotations, strict=True), strict=True)
                )
