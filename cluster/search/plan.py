"""One search of a gallery: what it fixes first, the loop, and what happened meanwhile."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from cluster.control import RequestControl
from cluster.fairness import FairPool
from cluster.model.buckets import BUCKETS
from cluster.search.candidates import ListedRecords, ShardStreams, make_query
from cluster.search.confirm import MatchCriteria, OracleQuestion, confirm, in_parcels, join_verdicts
from cluster.search.resources import Resources
from cluster.shards.index import Query
from cluster.store import GalleryState, Reader
from scheduler.found import Found, Match
from scheduler.options import REFINED_FROM, SearchOptions, charge, threshold_at
from scheduler.protocols import Candidate, CandidateStreams, Confirmed
from scheduler.rule import MatchRule
from scheduler.search import search
from scheduler.shortlist import Pacing, ShortListRules
from workers.errors import DamagedGallery, InvalidRequest, UnknownSubject
from workers.ranking.order import UNMEASURED
from workers.ranking.sketch import chance_score
from workers.template.template import Template

#: A search with more images or names than these waits for its caller's turn to be prepared.
FEW_IMAGES, FEW_NAMES = 2, 50
#: Within a transaction, candidates are compared this many at a time.
IN_TRANSACTION = 64
#: A first candidate is hopeful if chance gives one as good in no more than this share of searches.
HOPEFUL = 0.02
NO_IRIS = "no iris is enrolled under this name to compare with"


class PlannedProbe(NamedTuple):
    """One of several that are searched for together."""

    criteria: MatchCriteria
    rules: ShortListRules
    query: Query


@dataclass(frozen=True)
class SearchPlan:
    state: GalleryState
    options: SearchOptions
    criteria: MatchCriteria
    rules: ShortListRules
    #: What the shards are asked, or else the records of the named subjects.
    source: Query | ListedRecords
    #: How many templates are searched.
    size: int
    #: If that is none, why finding no one means nothing.
    no_one: str | None = None


def identify(
    resources: Resources,
    templates: Sequence[Template],
    measurements: Mapping[str, float],
    options: SearchOptions,
    control: RequestControl,
) -> Found:
    plan = plan_search(resources, templates, measurements, options, control)
    return run_search(resources, plan, control)


def plan_search(
    resources: Resources,
    templates: Sequence[Template],
    measurements: Mapping[str, float],
    options: SearchOptions,
    control: RequestControl,
) -> SearchPlan:
    """Fix the moment of the gallery that is searched, and the threshold."""
    control.proceed()
    prepare = partial(
        _plan, resources, tuple(dict.fromkeys(templates)), measurements, options, control.by_token
    )
    if len(templates) > FEW_IMAGES or len(options.exclude) + len(options.among or ()) > FEW_NAMES:
        return control.results([resources.cores.submit(control.caller, prepare)])[0]
    return prepare()


def run_search(resources: Resources, plan: SearchPlan, control: RequestControl) -> Found:
    options, rule = plan.options, plan.criteria.rule
    if isinstance(plan.source, Query):
        probe = PlannedProbe(plan.criteria, plan.rules, plan.source)
        (found,) = search_shards(resources, [probe], control)
    else:
        ask = partial(resources.compute.confirm, control=control)
        (found,) = _search([plan.criteria], [plan.rules], plan.source, ask)
    strangers = found.strangers
    if options.all or not found.matches:
        found = _with_replacements(resources, plan, found, control)
    ranked = sorted(
        _not_excluded(resources.store, found, options.exclude),
        key=lambda pair: (-options.merit(pair[1].score), pair[1].subject),
    )
    return Found(
        tuple(match for _, match in ranked),
        found.oracle_calls,
        found.scanned,
        rule.threshold,
        None if ranked else rule.too_poor() if plan.size else plan.no_one,
        tuple(person for person, _ in ranked),
        charge(plan.size * len(rule.views)),
        strangers=strangers,
    )


def search_shards(
    resources: Resources, probes: Sequence[PlannedProbe], control: RequestControl
) -> list[Found]:
    queries, ask = (
        [probe.query for probe in probes],
        partial(resources.compute.confirm, control=control),
    )
    with closing(ShardStreams(resources.compute.shards, queries, control)) as streams:
        return _search([p.criteria for p in probes], [p.rules for p in probes], streams, ask)


def search_arrivals(
    cores: FairPool,
    plan: SearchPlan,
    moment: Reader,
    after: int,
    control: RequestControl,
    people: Collection[int] = (),
) -> Found:
    """Compare with a transaction's records that are numbered above `after`, or these people's."""
    newest = moment.state().newest
    records = _arrivals(moment, plan, after, newest) if newest > after else {}
    for person in moment.people_with_ids(people).values():
        records |= {capture.record: person.id for capture in person.captures}

    def confirm_parcel(parcel: Mapping[int, OracleQuestion]) -> list[Confirmed]:
        control.proceed()
        # The transaction must outlast the work, so this waits even if the search is stopped.
        return cores.submit(control.caller, partial(confirm, moment, [*parcel.values()])).result()

    def ask(questions: Sequence[OracleQuestion]) -> list[Confirmed]:
        parcels = list(in_parcels(questions, IN_TRANSACTION))
        return join_verdicts(len(questions), parcels, map(confirm_parcel, parcels))

    criteria = replace(plan.criteria, newest=newest, guided=False)
    rules = ShortListRules(len(records), plan.options.all, pace=Pacing(IN_TRANSACTION))
    return _search([criteria], [rules], ListedRecords(records), ask)[0]


def _search(
    criteria: Sequence[MatchCriteria],
    rules: Sequence[ShortListRules],
    streams: CandidateStreams,
    ask: Callable[[Sequence[OracleQuestion]], Sequence[Confirmed]],
) -> list[Found]:
    def oracle(asked: Mapping[int, Sequence[Candidate]]) -> dict[int, Confirmed]:
        questions = [
            OracleQuestion(criteria[probe], candidates) for probe, candidates in asked.items()
        ]
        return dict(zip(asked, ask(questions), strict=True))

    return search(rules, streams, oracle)


def _plan(
    resources: Resources,
    templates: tuple[Template, ...],
    measurements: Mapping[str, float],
    options: SearchOptions,
    by_token: bool,
) -> SearchPlan:
    if options.among is not None:
        return _plan_among(resources, templates, options, options.among, by_token)
    state = resources.store.state()
    options = replace(options, fpir=state.policy.fpir_for(options.fpir, by_token))
    rule = MatchRule.of(templates, options, size := state.templates)
    length = options.shortlist_for(size, scans := rule.scans(state.footings))
    criteria = MatchCriteria(rule, state.newest, length < size and options.oracle.combines_eyes)
    require_affordable(resources.cost_limit, criteria, min(length, size), state)
    excluded = resources.store.ids_of(options.exclude).values()
    query = make_query(state, criteria, measurements, excluded, size >= REFINED_FROM * length)
    pace = Pacing(hopeful=chance_score(HOPEFUL / max(size * scans, 1)))
    is_measured, tally = query.measured is not UNMEASURED, rule.tally_among(size)
    rules = ShortListRules(length, options.all, is_measured, pace, tally)
    return SearchPlan(state, options, criteria, rules, query, size)


def _plan_among(
    resources: Resources,
    templates: tuple[Template, ...],
    options: SearchOptions,
    names: Sequence[str],
    by_token: bool,
) -> SearchPlan:
    with resources.store.snapshot() as moment:
        state, named = moment.state(), moment.people_named(names)
        excluded = set(moment.ids_of(options.exclude).values())
    if unknown := [name for name in names if name not in named]:
        raise UnknownSubject.named(unknown[0])
    people = {person.id: person for person in named.values() if person.id not in excluded}
    records = {c.record: c.person for person in people.values() for c in person.trusted}
    most_of_one = max((len(person.trusted) for person in people.values()), default=0)
    # To name subjects is to claim an identity, so the rate of a verification holds too.
    fmr = None if options.fpir and not by_token else state.policy.fmr_for(None, by_token)
    options = replace(options, fpir=state.policy.fpir_for(options.fpir, by_token))
    rule = MatchRule.of(templates, options, size := len(records), is_claim=True)
    if fmr and options.threshold is None:
        claim = threshold_at(most_of_one * len(rule.views), fmr)
        rule = replace(rule, threshold=max(rule.threshold, claim))
    criteria = MatchCriteria(rule, state.newest, is_claim=True)
    require_affordable(resources.cost_limit, criteria, size, state)
    rules, no_one = ShortListRules(size, options.all), NO_IRIS if people else None
    return SearchPlan(state, options, criteria, rules, ListedRecords(records), size, no_one)


def require_affordable(
    limit: float, criteria: MatchCriteria, candidates: int, state: GalleryState
) -> None:
    """The gallery's usual short list is always allowed, however large the gallery."""
    usual = SearchOptions().shortlist_for(state.templates, criteria.rule.scans(state.footings))
    if candidates > usual and (cost := criteria.cost_of(candidates)) > limit:
        raise InvalidRequest(
            f"this search would cost {cost:,} comparisons, and the cluster's limit is {limit:,}: "
            "use fewer images, a shorter list, or upright eyes"
        )


def _not_excluded(store: Reader, found: Found, names: Sequence[str]) -> list[tuple[int, Match]]:
    """Someone may have been given one of the names during the search."""
    shown = {match.subject for match in found.matches}.intersection(names)
    if lost := shown - store.ids_of(shown).keys():
        raise DamagedGallery(f"the index of names lacks {min(lost)!r}: run `irisgrid check`")
    return [pair for pair in found.by_person.items() if pair[1].subject not in shown]


def _with_replacements(
    resources: Resources, plan: SearchPlan, found: Found, control: RequestControl
) -> Found:
    """Find an eye that was enrolled anew during the search, while its old record was erased.

    At any one moment, an eye that was enrolled throughout has either a record that the search has
    seen, or one that has arrived since the search began. So one snapshot of those is enough.
    """
    if resources.store.state().last_erasure <= plan.state.newest:
        return found
    with resources.store.snapshot() as moment:
        more = search_arrivals(resources.cores, plan, moment, plan.state.newest, control)
        # Whoever has been merged into another meanwhile is found as that other.
        still = moment.people_with_ids(found.people) if more.matches else found.people
    matches = {
        key: match for key, match in found.by_person.items() if key in still
    } | more.by_person
    calls = found.oracle_calls + more.oracle_calls
    return Found(tuple(matches.values()), calls, found.scanned, people=tuple(matches))


def _arrivals(moment: Reader, plan: SearchPlan, after: int, newest: int) -> dict[int, int]:
    """Each record above `after` that is within the search's options, with its person."""
    parts = moment.entries(range(BUCKETS), after, newest, 2**16)
    arrived = {int(r): int(p) for part in parts for r, p in zip(*part[:2], strict=True)}
    if not arrived:
        return {}
    named = None if plan.options.among is None else set(moment.ids_of(plan.options.among).values())
    excluded = set(moment.ids_of(plan.options.exclude).values())
    return {r: p for r, p in arrived.items() if p not in excluded and (named is None or p in named)}
