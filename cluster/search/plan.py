"""One search of a gallery: what it fixes first, the loop, and what happened meanwhile."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from cluster.control import RequestControl
from cluster.engine import Engine
from cluster.model.records import BUCKETS
from cluster.search.candidates import ListedRecords, ShardStreams, make_query
from cluster.search.confirm import MatchCriteria, OracleQuestion, in_parcels, join_verdicts, judge
from cluster.shards.index import Query
from cluster.store import GalleryState, Reader
from scheduler.options import REFINED_FROM, SearchOptions
from scheduler.protocols import Candidate, CandidateStreams, Verdicts
from scheduler.results import Found
from scheduler.search import search
from scheduler.shortlist import Pacing, ShortListRules
from scheduler.views import turns_of, views_of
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


def identify(
    engine: Engine,
    templates: Sequence[Template],
    measurements: Mapping[str, float],
    options: SearchOptions,
    control: RequestControl,
) -> Found:
    return run_search(
        engine, plan_search(engine, templates, measurements, options, control), control
    )


def plan_search(
    engine: Engine,
    templates: Sequence[Template],
    measurements: Mapping[str, float],
    options: SearchOptions,
    control: RequestControl,
) -> SearchPlan:
    """Fix the moment of the gallery that is searched, and the threshold."""
    control.proceed()
    prepare = partial(_plan, engine, tuple(dict.fromkeys(templates)), measurements, options)
    if len(templates) > FEW_IMAGES or len(options.exclude) + len(options.among or ()) > FEW_NAMES:
        return control.results([engine.cores.submit(control.caller, prepare)])[0]
    return prepare()


def run_search(engine: Engine, plan: SearchPlan, control: RequestControl) -> Found:
    options = plan.options
    if isinstance(plan.source, Query):
        (found,) = search_shards(
            engine, [PlannedProbe(plan.criteria, plan.rules, plan.source)], control
        )
    else:
        ask = partial(engine.compute.judge, control=control)
        (found,) = _search([plan.criteria], [plan.rules], plan.source, ask)
    if options.all or not found.matches:
        found = _with_replacements(engine, plan, found, control)
    if shown := {match.subject for match in found.matches}.intersection(options.exclude):
        raise DamagedGallery(f"the index of names lacks {min(shown)!r}: run `irisgrid check`")
    ranked = sorted(found.matches, key=lambda m: (-options.merit(m.score), m.subject))
    too_poor = None if ranked or not plan.size else plan.criteria.too_poor()
    return replace(
        found, matches=tuple(ranked), threshold=plan.criteria.threshold, too_poor=too_poor
    )


def search_shards(
    engine: Engine, probes: Sequence[PlannedProbe], control: RequestControl
) -> list[Found]:
    queries, ask = [probe.query for probe in probes], partial(engine.compute.judge, control=control)
    with closing(ShardStreams(engine.compute.shards, queries, control)) as streams:
        return _search([p.criteria for p in probes], [p.rules for p in probes], streams, ask)


def search_arrivals(
    engine: Engine, plan: SearchPlan, moment: Reader, after: int, control: RequestControl
) -> Found:
    """Compare with every record of a snapshot or a write that is numbered above `after`."""
    newest = moment.state().newest
    arrived = _arrivals(moment, plan, after, newest)

    def judge_parcel(parcel: Mapping[int, OracleQuestion]) -> list[Verdicts]:
        control.proceed()
        # The transaction must outlast the work, so this waits even if the search is stopped.
        return engine.cores.submit(
            control.caller, partial(judge, moment, [*parcel.values()])
        ).result()

    def ask(questions: Sequence[OracleQuestion]) -> list[Verdicts]:
        parcels = list(in_parcels(questions, IN_TRANSACTION))
        return join_verdicts(len(questions), parcels, map(judge_parcel, parcels))

    criteria = replace(plan.criteria, newest=newest, guided=False)
    rules = ShortListRules(len(arrived), plan.options.all, pace=Pacing(IN_TRANSACTION))
    return _search([criteria], [rules], ListedRecords(arrived), ask)[0]


def _search(
    criteria: Sequence[MatchCriteria],
    rules: Sequence[ShortListRules],
    streams: CandidateStreams,
    ask: Callable[[Sequence[OracleQuestion]], Sequence[Verdicts]],
) -> list[Found]:
    def oracle(asked: Mapping[int, Sequence[Candidate]]) -> dict[int, Verdicts]:
        questions = [
            OracleQuestion(criteria[probe], candidates) for probe, candidates in asked.items()
        ]
        return dict(zip(asked, ask(questions), strict=True))

    return search(rules, streams, oracle)


def _plan(
    engine: Engine,
    templates: tuple[Template, ...],
    measurements: Mapping[str, float],
    options: SearchOptions,
) -> SearchPlan:
    if options.among is not None:
        return _plan_among(engine, templates, options, options.among)
    state, views = engine.store.state(), len(views_of(templates, options))
    size, scans = state.templates, views * turns_of(options)
    length, threshold = options.shortlist_for(size, scans), options.threshold_for(size * views)
    guided = length < size and options.oracle.combines_eyes
    criteria = MatchCriteria.of(templates, state.newest, threshold, options, guided)
    _require_affordable(engine.cost_limit, criteria, min(length, size), size)
    excluded = engine.store.ids_of(options.exclude).values()
    query = make_query(state, criteria, measurements, excluded, size >= REFINED_FROM * length)
    pace = Pacing(hopeful=chance_score(HOPEFUL / max(size * scans, 1)))
    rules = ShortListRules(length, options.all, query.measured is not UNMEASURED, pace)
    return SearchPlan(state, options, criteria, rules, query, size)


def _plan_among(
    engine: Engine, templates: tuple[Template, ...], options: SearchOptions, names: Sequence[str]
) -> SearchPlan:
    with engine.store.snapshot() as moment:
        state, named = moment.state(), moment.people_named(names)
        excluded = set(moment.ids_of(options.exclude).values())
    if unknown := [name for name in names if name not in named]:
        raise UnknownSubject.named(unknown[0])
    people = {person.id: person for person in named.values() if person.id not in excluded}
    records = {c.record: c.person for person in people.values() for c in person.captures}
    most_of_one = max((len(person.captures) for person in people.values()), default=0)
    size, views = len(records), len(views_of(templates, options))
    threshold = options.threshold_for(size * views, most_of_one * views)
    criteria = MatchCriteria.of(templates, state.newest, threshold, options)
    _require_affordable(engine.cost_limit, criteria, size, state.templates)
    return SearchPlan(
        state, options, criteria, ShortListRules(size, options.all), ListedRecords(records), size
    )


def _require_affordable(
    limit: float, criteria: MatchCriteria, candidates: int, templates: int
) -> None:
    """The gallery's usual short list is always allowed, however large the gallery."""
    usual = SearchOptions().shortlist_for(
        templates, len(criteria.views) * turns_of(criteria.options)
    )
    if candidates > usual and (cost := criteria.cost_of(candidates)) > limit:
        raise InvalidRequest(
            f"this search would cost {cost:,} comparisons, and the cluster's limit is {limit:,}: "
            "use fewer images, a shorter list, or upright eyes"
        )


def _with_replacements(
    engine: Engine, plan: SearchPlan, found: Found, control: RequestControl
) -> Found:
    """Find an eye that was enrolled anew during the search, while its old record was erased.

    At any one moment, an eye that was enrolled throughout has either a record that the search has
    seen, or one that has arrived since the search began. So one snapshot of those is enough.
    """
    if engine.store.state().last_erasure <= plan.state.newest:
        return found
    with engine.store.snapshot() as moment:
        more = search_arrivals(engine, plan, moment, plan.state.newest, control)
    matches = {match.subject: match for match in (*found.matches, *more.matches)}
    return Found(tuple(matches.values()), found.oracle_calls + more.oracle_calls, found.scanned)


def _arrivals(moment: Reader, plan: SearchPlan, after: int, newest: int) -> dict[int, int]:
    """Each record above `after` that is within the search's options, with its person."""
    parts = moment.entries(range(BUCKETS), after, newest, 2**16)
    arrived = {int(r): int(p) for part in parts for r, p in zip(*part[:2], strict=True)}
    if not arrived:
        return {}
    named = None if plan.options.among is None else set(moment.ids_of(plan.options.among).values())
    excluded = set(moment.ids_of(plan.options.exclude).values())
    return {r: p for r, p in arrived.items() if p not in excluded and (named is None or p in named)}
