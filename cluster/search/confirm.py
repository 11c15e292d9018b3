"""The oracle's side of a search: fetch candidates' strips, compare, and score their subjects."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cluster.model.capture import StoredCapture
from cluster.model.person import Person
from cluster.store import Reader
from scheduler.found import Match
from scheduler.fusion import least_useful
from scheduler.protocols import Candidate, Confirmed, Settled
from scheduler.rule import MatchRule
from scheduler.views import ALL_ROUND
from workers.oracles.protocol import Comparisons
from workers.pose import Posed


@dataclass(frozen=True)
class MatchCriteria:
    """What a search fixes once, for every oracle call to go by."""

    rule: MatchRule
    #: Records with higher numbers arrived too late for this search.
    newest: int
    #: Whether a candidate first meets only the eye and the way round that its sketch fits best.
    guided: bool = False
    #: Whether the search is a claim of identity, for which an unconfirmed capture does not count.
    is_claim: bool = False

    def counts(self, capture: StoredCapture) -> bool:
        return capture.record <= self.newest and bool(capture.eye_number or not self.is_claim)

    def first_views(self, candidate: Candidate) -> tuple[int, ...]:
        rule = self.rule
        if not self.guided:
            return tuple(range(len(rule.views)))
        image, orientation = rule.views[candidate.view]
        return tuple(
            number
            for number, view in enumerate(rule.views)
            if view.orientation == orientation and rule.eyes[view.image] == rule.eyes[image]
        )

    def cost_of(self, candidates: int) -> int:
        """In upright comparisons, if the gallery's strips are upright."""
        options = self.rule.options
        compared = len(self.rule.templates if self.guided else self.rule.views)
        is_all_round = max(self.rule.turns("upright")) == ALL_ROUND
        return candidates * compared * options.oracle.cost(is_all_round)


class OracleQuestion(NamedTuple):
    criteria: MatchCriteria
    candidates: Sequence[Candidate]


def confirm(store: Reader, questions: Sequence[OracleQuestion]) -> list[Confirmed]:
    """Confirm those records that are promising, and whose subject as a whole is a match."""
    newest = min(question.criteria.newest for question in questions)
    strips = store.strips({c.record for _, candidates in questions for c in candidates}, newest)
    probes = [_ProbeComparisons(criteria, strips) for criteria, _ in questions]
    promising = [
        probe.promising(question.candidates)
        for probe, question in zip(probes, questions, strict=True)
    ]
    if not (records := set().union(*promising)):
        return [probe.verdicts({}) for probe in probes]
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
    """Parcels of about `most` candidates, to be confirmed side by side, by the questions' places.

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
    answers: Iterable[Sequence[Confirmed]],
) -> list[Confirmed]:
    """The verdicts on each of `count` questions, from the answers to their parcels."""
    verdicts: list[dict[int, Settled]] = [{} for _ in range(count)]
    for parcel, answer in zip(parcels, answers, strict=True):
        for place, some in zip(parcel, answer, strict=True):
            verdicts[place] |= some
    return list(verdicts)


class _ProbeComparisons:
    """One probe's comparisons, of which none is made twice."""

    def __init__(self, criteria: MatchCriteria, strips: Mapping[int, Posed]) -> None:
        self._criteria, self._rule, self._strips = criteria, criteria.rule, strips
        #: For each record, and each view that it has met: the score and the rotation.
        self._found: defaultdict[int, dict[int, tuple[float, float]]] = defaultdict(dict)

    def promising(self, candidates: Sequence[Candidate]) -> list[int]:
        criteria = self._criteria
        wanted = {c.record: criteria.first_views(c) for c in candidates if c.record in self._strips}
        self._compare(wanted)
        gate = least_useful(self._rule.threshold, self._rule.eyes)
        return [
            record
            for record in wanted
            if any(self._rule.reaches(score, gate) for score, _ in self._found[record].values())
        ]

    def verdicts(self, owners: Mapping[int, Person]) -> Confirmed:
        """If a subject is no match, that settles all their records."""
        people = {person.id: person for person in owners.values()}
        matches = {key: self._match(person) for key, person in people.items()}
        ruled_out = (c.record for key in people if not matches[key] for c in people[key].captures)
        scores = {record: max(own.values())[0] for record, own in self._found.items()}
        found = {record: match for record, one in owners.items() if (match := matches[one.id])}
        # Another record of one who matches may yet be asked about, and must not be settled here.
        for record in (c.record for key in people if matches[key] for c in people[key].captures):
            scores.pop(record, None)
        return {**dict.fromkeys(ruled_out), **scores, **found}

    def _match(self, person: Person) -> Match | None:
        """The same answer whichever of the subject's templates led here."""
        rule, views = self._rule, range(len(self._rule.views))
        counted = filter(self._criteria.counts, person.captures)
        if not (captures := [capture for capture in counted if capture.record in self._strips]):
            return None
        self._compare(
            {c.record: tuple(v for v in views if v not in self._found[c.record]) for c in captures}
        )
        found = np.array([[self._found[c.record][view] for c in captures] for view in views])
        best = rule.best(Comparisons(found[..., 0], found[..., 1]))
        if not rule.reaches(best.score):
            return None
        label = captures[best.capture].eye
        return Match(person.name, label, best.score, best.rotation_deg, best.orientation)

    def _compare(self, wanted: Mapping[int, tuple[int, ...]]) -> None:
        """Compare each record with its views. Those with the same views go in one call."""
        alike = defaultdict(list)
        for record, views in wanted.items():
            if views:
                alike[views].append(record)
        for views, records in alike.items():
            found = self._rule.compare([self._strips[record] for record in records], views)
            columns = found.scores.T.tolist(), found.rotations_deg.T.tolist()
            for record, scores, rotations in zip(records, *columns, strict=True):
                self._found[record].update(
                    zip(views, zip(scores, rotations, strict=True), strict=True)
                )
