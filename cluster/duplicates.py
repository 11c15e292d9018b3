"""Finding the records that show the same eye as an earlier record of another subject."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cluster.answers import Duplicate
from cluster.records import BUCKETS, Tally
from cluster.store import Store
from cluster.store.reader import Pair
from workers.arrays import Bytes
from workers.oracles.compare import compare_strips
from workers.scan import BLOCK, REFINED_FROM, ScanProbe, interleave
from workers.sketch import chance_score, make_tables

#: `dedupe` works through the records this many at a time.
STRETCH = 256
#: Earlier records are read this many at a time, so that they stay in the processor's cache.
CHUNK = 2**16
#: The oracle sees about this share of unrelated pairs, and more where that is under CALLS a record.
SHARE, CALLS = 3e-5, 4
ORACLE_BATCH = 256
#: Pairs this far under the threshold are kept too, as deletions lower the next run's.
MARGIN = 10

_ALL = range(BUCKETS)


class Stretch(NamedTuple):
    """The records numbered above `after` and up to `upto`, and the score that makes a pair."""

    after: int
    upto: int
    threshold: float


def find_duplicates(store: Store, stretch: Stretch) -> tuple[Duplicate, ...]:
    """The stretch's pairs are kept in the store, so that no later run compares them again."""
    if not stretch.after:
        _require_every_record(store)
    if (pairs := store.compared(*stretch)) is None:
        newest = store.state().newest
        wider = Stretch(stretch.after, min(stretch.upto, newest), stretch.threshold - MARGIN)
        store.save_compared(*wider, pairs := list(_compare(store, wider, newest)))
    owners = store.owners_of({record for pair in pairs for record in pair[:2]}, None)
    return tuple(
        Duplicate((min(names), max(names)), score)
        for a, b, score in pairs
        if a in owners and b in owners and score >= stretch.threshold
        for names in [(owners[a].name, owners[b].name)]
    )


def _require_every_record(store: Store) -> None:
    """Once a run, since a scan of part of the gallery cannot tell that a record is missing."""
    count = total = 0
    with store.snapshot() as moment:
        for entries in moment.entries(_ALL, 0, moment.state().newest, CHUNK):
            count, total = count + len(entries.records), total + int(entries.records.sum())
        moment.require_tally(_ALL, Tally(count, total))


def _compare(store: Store, stretch: Stretch, newest: int) -> Iterator[Pair]:
    """How a record is scanned depends on its number alone, so later changes alter no pair."""
    parts = store.entries(_ALL, stretch.after, stretch.upto, CHUNK)
    people = {int(r): int(p) for part in parts for r, p in zip(*part[:2], strict=True)}
    later = store.strips(people, newest)
    probes = [ScanProbe.of([make_tables(s)], refined=n >= REFINED_FROM) for n, s in later.items()]
    candidates: dict[int, list[int]] = {record: [] for record in later}
    for entries in store.entries(_ALL, 0, stretch.upto if later else 0, CHUNK):
        blocks = interleave(entries.sketches)
        scores = np.empty(len(blocks) * BLOCK, np.int16)
        for (record, found), probe in zip(candidates.items(), probes, strict=True):
            probe.score(blocks, scores)
            close = np.flatnonzero(scores[: len(entries.records)] <= _gate(record))
            close = close[entries.people[close] != people[record]]
            found += entries.records[close[entries.records[close] < record]].tolist()
    for record, found in candidates.items():
        for start in range(0, len(found), ORACLE_BATCH):
            earlier = store.strips(found[start : start + ORACLE_BATCH], newest)
            for other, score in zip(
                earlier, _scores(later[record], [*earlier.values()]), strict=True
            ):
                if score >= stretch.threshold:
                    yield record, other, score


def _gate(record: int) -> float:
    """The worst sketch score that sends an earlier record to the oracle."""
    share = max(SHARE, CALLS / record)
    return chance_score(share) if share < 1 else math.inf


def _scores(probe: Bytes, strips: Sequence[Bytes]) -> list[float]:
    return list(compare_strips([probe], strips).scores[0].tolist())
