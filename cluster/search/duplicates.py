"""Finding the subjects who are one person, by searching for each among those enrolled before."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cluster.control import RequestControl
from cluster.model.answers import Duplicate
from cluster.model.buckets import BUCKETS, Tally
from cluster.model.capture import StoredCapture
from cluster.model.eyes import best_of
from cluster.model.person import Person
from cluster.search.candidates import make_query
from cluster.search.confirm import MatchCriteria, OracleQuestion
from cluster.search.plan import PlannedProbe, search_shards
from cluster.search.resources import Resources
from cluster.store import GalleryState, Pair, Store
from scheduler.found import Match
from scheduler.options import (
    REFINED_FROM,
    SMALL_GALLERY_FLOOR,
    SearchOptions,
    share_of,
    threshold_at,
)
from scheduler.protocols import Candidate, Settled
from scheduler.rule import MatchRule
from scheduler.shortlist import Pacing, ShortListRules
from scheduler.strangers import StrangerTally, by_score
from scheduler.views import DUPLICATE_VIEWS
from workers.errors import InvalidRequest
from workers.reading.limits import MAX_IMAGES
from workers.template.template import Template

#: `dedupe` works through the records this many at a time, and searches for them together.
STRETCH = 256
#: A subject's new captures are searched for with this many of their best earlier ones, so that two
#: eyes are combined even if they were enrolled apart.
EARLIER_CAPTURES = 4
#: A short list has at least this length. In a small gallery, whose threshold lets in fainter mates,
#: the lists have this many candidates in all.
LEAST_LENGTH, SMALL_GALLERY_CALLS = 2, 10_000
#: Pairs this far under the threshold are kept too, as deletions lower the next run's.
MARGIN = 10


class Stretch(NamedTuple):
    """The records numbered above `after` and up to `upto`, and the score that makes a pair."""

    after: int
    upto: int
    threshold: float


def pair_threshold(pairs_of_templates: int, false_pairs: float) -> float:
    """The score at which so many wrong pairs are to be expected in a whole run."""
    if not 0 < false_pairs < math.inf:
        raise InvalidRequest("the number of false pairs must be above 0")
    return threshold_at(max(1, pairs_of_templates) * DUPLICATE_VIEWS, false_pairs)


def find_duplicates(
    resources: Resources, stretch: Stretch, control: RequestControl
) -> tuple[Duplicate, ...]:
    """The stretch's pairs are kept in the store, so that no later run searches for them again."""
    store = resources.store
    if not stretch.after:
        _require_every_record(store)
    if (pairs := store.compared(*stretch)) is None:
        state = store.state()
        wider = Stretch(stretch.after, min(stretch.upto, state.newest), stretch.threshold - MARGIN)
        pairs, tallies = _search(resources, state, wider, control)
        store.save_compared(*wider, pairs, control.caller, tallies)
    return tuple(_score_afresh(resources, pairs, stretch.threshold, control)) if pairs else ()


def _require_every_record(store: Store) -> None:
    """Once a run, since a record that is lost from its stretch would never be searched for."""
    count = total = 0
    with store.snapshot() as moment:
        for entries in moment.entries(range(BUCKETS), 0, moment.state().newest, 2**16):
            count, total = count + len(entries.records), total + int(entries.records.sum())
        moment.require_tally(range(BUCKETS), Tally(count, total))


def _search(
    resources: Resources, state: GalleryState, stretch: Stretch, control: RequestControl
) -> tuple[list[Pair], Sequence[StrangerTally]]:
    store, after, upto = resources.store, stretch.after, stretch.upto
    parts = store.entries(range(BUCKETS), after, upto, STRETCH)
    owners = store.owners_of([r for part in parts for r in part.records.tolist()], state.newest)
    groups = [
        (person.id, captures)
        for person in {person.id: person for person in owners.values()}.values()
        for captures in _probe_captures(person, stretch)
    ]
    templates = _templates(store, [captures for _, captures in groups], state)
    floor = min(
        max(SMALL_GALLERY_CALLS // max(state.templates, 1), LEAST_LENGTH), SMALL_GALLERY_FLOOR
    )
    probes, people = [], []
    for (person, captures), own in zip(groups, templates, strict=True):
        if own:
            latest = max(capture.record for capture in captures)
            rule = _rule(own, stretch.threshold)
            earlier = min(latest, state.templates)
            length = max(floor, share_of(earlier * rule.scans(state.footings)))
            criteria = MatchCriteria(rule, latest, length < latest)
            query = make_query(
                state, criteria, {}, [person], state.templates >= REFINED_FROM * length
            )
            rules = ShortListRules(length, True, False, Pacing(length), rule.tally_among(earlier))
            probes.append(PlannedProbe(criteria, rules, query))
            people.append(person)
    found = search_shards(resources, probes, control)
    pairs = [(one, other) for one, own in zip(people, found, strict=True) for other in own.people]
    return pairs, by_score(own.strangers for own in found if own.strangers)


def _probe_captures(person: Person, stretch: Stretch) -> Iterator[list[StoredCapture]]:
    new = [c for c in person.captures if stretch.after < c.record <= stretch.upto]
    earlier = best_of((c for c in person.captures if c.record <= stretch.after), EARLIER_CAPTURES)
    room = MAX_IMAGES - len(earlier)
    return (new[start : start + room] + earlier for start in range(0, len(new), room))


def _score_afresh(
    resources: Resources, pairs: Sequence[Pair], threshold: float, control: RequestControl
) -> Iterator[Duplicate]:
    """By the captures that the two have now, since some may have come or gone."""
    with resources.store.snapshot() as moment:
        state, people = moment.state(), moment.people_with_ids({n for pair in pairs for n in pair})
    both = [
        (people[a], people[b]) for a, b in set(map(tuple, pairs)) if a in people and b in people
    ]
    for person, other in both:
        found: list[Settled] = []
        for start in range(0, len(person.captures), MAX_IMAGES):
            (own,) = _templates(
                resources.store, [person.captures[start : start + MAX_IMAGES]], state
            )
            candidates = [Candidate(0, 0, capture.record, other.id) for capture in other.captures]
            if own and candidates:
                criteria = MatchCriteria(_rule(own, threshold), state.newest)
                question = OracleQuestion(criteria, candidates)
                (confirmed,) = resources.compute.confirm([question], control)
                found += confirmed.values()
        matches = (one for one in found if isinstance(one, Match))
        if match := max(matches, key=lambda match: match.score, default=None):
            first, second = sorted((person.name, other.name))
            yield Duplicate((first, second), match.score, match.orientation)


def _rule(templates: Sequence[Template], threshold: float) -> MatchRule:
    return MatchRule.of(templates, SearchOptions(all=True, threshold=threshold), 0)


def _templates(
    store: Store, groups: Sequence[Sequence[StoredCapture]], state: GalleryState
) -> list[tuple[Template, ...]]:
    """Each group's, without those that have been erased meanwhile."""
    strips = store.strips({c.record for captures in groups for c in captures}, state.newest)
    return [
        tuple(c.template(strips[c.record].strip) for c in captures if c.record in strips)
        for captures in groups
    ]
