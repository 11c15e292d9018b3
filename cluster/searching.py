"""One search of a gallery: what it fixes first, the loop, and what happened meanwhile."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

from cluster.candidates import ListedRecords, ShardStreams, make_query
from cluster.control import Control
from cluster.engine import Engine
from cluster.judge import Criteria, judge
from cluster.records import BUCKETS
from cluster.store import Reader, State
from scheduler.fusion import group_eyes
from scheduler.options import SearchOptions
from scheduler.results import Found, Match
from scheduler.search import Pace, search
from workers.errors import DamagedGallery, InvalidRequest, UnknownSubject
from workers.sketch import chance_score
from workers.template import Template

#: A search with more images or names than these waits for its caller's turn to be prepared.
FEW_IMAGES, FEW_NAMES = 2, 50
_IN_SNAPSHOT = Pace(first_batch=64, largest_batch=64)


@dataclass(frozen=True)
class Plan:
    state: State
    options: SearchOptions
    criteria: Criteria
    streams: ShardStreams | ListedRecords
    #: How many templates are searched, and how many of them the oracle is to try.
    size: int
    shortlist: int


def identify(
    engine: Engine,
    templates: Sequence[Template],
    measurements: Mapping[str, float],
    options: SearchOptions,
    control: Control,
) -> Found:
    return run_search(
        engine, plan_search(engine, templates, measurements, options, control), control
    )


def plan_search(
    engine: Engine,
    templates: Sequence[Template],
    measurements: Mapping[str, float],
    options: SearchOptions,
    control: Control,
) -> Plan:
    """Fix the moment of the gallery that is searched, and the threshold."""
    control.proceed()
    prepare = partial(
        _plan, engine, tuple(dict.fromkeys(templates)), measurements, options, control
    )
    if len(templates) > FEW_IMAGES or len(options.exclude) + len(options.among or ()) > FEW_NAMES:
        return control.results([engine.cores.submit(control.caller, prepare)])[0]
    return prepare()


def run_search(engine: Engine, plan: Plan, control: Control) -> Found:
    options = plan.options
    oracle = partial(engine.compute.judge, plan.criteria, control=control)
    pace = Pace(hopeful=chance_score(0.2 / max(plan.size, 1)))
    with closing(plan.streams) as streams:
        found = search(streams, oracle, plan.shortlist, options.all, streams.measured, pace)
    if options.all or not found.matches:
        found = _with_replacements(engine, plan, found, control)
    if shown := {match.subject for match in found.matches}.intersection(options.exclude):
        raise DamagedGallery(f"the index of names lacks {min(shown)!r}: run `irisgrid check`")
    ranked = sorted(found.matches, key=lambda m: (-options.merit(m.score), m.subject))
    too_poor = None if ranked or not plan.size else plan.criteria.too_poor()
    return replace(
        found, matches=tuple(ranked), threshold=plan.criteria.threshold, too_poor=too_poor
    )


def search_arrivals(
    engine: Engine, plan: Plan, moment: Reader, after: int, control: Control
) -> Found:
    """Compare with every record of a snapshot or a write that is numbered above `after`."""
    newest = moment.state().newest
    streams = ListedRecords(arrived := _arrivals(moment, plan, after, newest))
    criteria = replace(plan.criteria, newest=newest)

    def oracle(records: Sequence[int]) -> Mapping[int, Match]:
        work = engine.cores.submit(control.caller, partial(judge, moment, criteria, records))
        control.proceed()
        # The transaction must outlast the work, so this waits even if the search is stopped.
        return work.result()

    return search(streams, oracle, len(arrived), plan.options.all, False, _IN_SNAPSHOT)


def _plan(
    engine: Engine,
    templates: tuple[Template, ...],
    measurements: Mapping[str, float],
    options: SearchOptions,
    control: Control,
) -> Plan:
    store, strips = engine.store, [template.strip for template in templates]
    streams: ShardStreams | ListedRecords
    if options.among is None:
        state, most_of_one = store.state(), 0
        excluded = store.ids_of(options.exclude).values()
        query = make_query(state, strips, measurements, options, excluded)
        streams = ShardStreams(engine.compute.shards, query, control)
        size, shortlist = state.templates, options.shortlist_for(state.templates)
    else:
        with store.snapshot() as moment:
            state, named = moment.state(), moment.people_named(options.among)
            excluded = moment.ids_of(options.exclude).values()
        if unknown := [name for name in options.among if name not in named]:
            raise UnknownSubject.named(unknown[0])
        left_out = set(excluded)
        people = {person.id: person for person in named.values() if person.id not in left_out}
        records = {c.record: c.person for person in people.values() for c in person.captures}
        streams, size, shortlist = ListedRecords(records), len(records), len(records)
        most_of_one = max((len(person.captures) for person in people.values()), default=0)
    # The paper's values are no rates, so its eyes cannot be combined.
    eyes = (0,) * len(strips) if options.oracle else group_eyes(strips)
    threshold = options.threshold_for(size * len(templates), most_of_one * len(templates))
    criteria = Criteria.of(templates, eyes, state.newest, threshold, options)
    usual = SearchOptions().shortlist_for(state.templates)
    _require_affordable(engine.cost_limit, criteria, min(shortlist, size), usual)
    return Plan(state, options, criteria, streams, size, shortlist)


def _require_affordable(limit: float, criteria: Criteria, candidates: int, usual: int) -> None:
    """The gallery's usual short list is always allowed, however large the gallery."""
    if candidates > usual and (cost := criteria.cost_of(candidates)) > limit:
        raise InvalidRequest(
            f"this search would cost {cost:,} comparisons, and the cluster's limit is {limit:,}: "
            "use fewer images, a shorter list, or upright eyes"
        )


def _with_replacements(engine: Engine, plan: Plan, found: Found, control: Control) -> Found:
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


def _arrivals(moment: Reader, plan: Plan, after: int, newest: int) -> dict[int, int]:
    """Each record above `after` that is within the search's options, with its person."""
    parts = moment.entries(range(BUCKETS), after, newest, 2**16)
    arrived = {int(r): int(p) for part in parts for r, p in zip(*part[:2], strict=True)}
    if not arrived:
        return {}
    named = None if plan.options.among is None else set(moment.ids_of(plan.options.among).values())
    excluded = set(moment.ids_of(plan.options.exclude).values())
    return {r: p for r, p in arrived.items() if p not in excluded and (named is None or p in named)}
