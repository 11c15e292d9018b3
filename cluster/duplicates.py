"""Finding the records that show the same eye as an earlier record of another subject."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import sqlalchemy as sql

from cluster.requests import Dedupe, Duplicate
from cluster.store import reads
from cluster.store.database import Database
from cluster.store.schema import BUCKETS, compared, subject_key
from workers.oracles.compare import compare_strips
from workers.scan import BLOCK, REFINED_FROM, ScanProbe, interleave
from workers.sketch import chance_score, make_tables

#: Earlier records are read this many at a time, so that they stay in the processor's cache.
CHUNK = 2**16
#: The oracle sees about this share of unrelated pairs, and more where that is under CALLS a record.
SHARE, CALLS = 3e-5, 4
ORACLE_BATCH = 256
#: Pairs this far under the threshold are kept too, as deletions lower the next run's.
MARGIN = 10

#: A record's number, an earlier record's, and their score.
Pair = tuple[int, int, float]


def find_duplicates(database: Database, request: Dedupe) -> tuple[Duplicate, ...]:
    """The stretch's pairs are kept in the store, so that no later run compares them again."""
    same = (compared.c.after == request.after) & (compared.c.upto == request.upto)
    query = sql.select(compared.c.pairs).where(same, compared.c.threshold <= request.threshold)
    with database.reading() as connection:
        pairs = connection.scalar(query)
    if pairs is None:
        upto = min(request.upto, reads.current_state(database).newest)
        wider = replace(request, threshold=request.threshold - MARGIN)
        pairs = list(_compare(database, wider, upto))
        done = {"after": request.after, "upto": upto, "threshold": wider.threshold}
        with database.noting() as connection:
            connection.execute(sql.delete(compared).where(compared.c.after == request.after))
            connection.execute(sql.insert(compared), {**done, "pairs": pairs})
    names = reads.subjects_of(database, {number for pair in pairs for number in pair[:2]})
    return tuple(
        Duplicate((min(names[a], names[b]), max(names[a], names[b])), score)
        for a, b, score in pairs
        if a in names and b in names and score >= request.threshold
    )


def _compare(database: Database, request: Dedupe, upto: int) -> Iterator[Pair]:
    later = reads.numbered(database, range(request.after + 1, upto + 1))
    size = reads.current_state(database).templates
    refined = size >= REFINED_FROM
    probes = [ScanProbe.of([make_tables(record.strip)], refined=refined) for record in later]
    share = max(SHARE, CALLS / max(size, 1))
    gate = chance_score(share) if share < 1 else math.inf
    candidates: list[list[int]] = [[] for _ in later]
    for rows in reads.enrolled_between(database, range(BUCKETS), 0, upto if later else 0, CHUNK):
        blocks = interleave(rows.sketches)
        scores = np.empty(len(blocks) * BLOCK, np.int16)
        for record, probe, found in zip(later, probes, candidates, strict=True):
            probe.score(blocks, scores)
            close = np.flatnonzero(scores[: len(rows.records)] <= gate)
            others = rows.subjects[close] != subject_key(record.subject)
            found += rows.records[close[others & (rows.records[close] < record.number)]].tolist()
    for record, found in zip(later, candidates, strict=True):
        for start in range(0, len(found), ORACLE_BATCH):
            yield from _confirm(database, record, found[start : start + ORACLE_BATCH], request)


def _confirm(
    database: Database, record: reads.Enrolled, numbers: Sequence[int], request: Dedupe
) -> Iterator[Pair]:
    earlier = reads.strips_of(database, numbers)
    scores = compare_strips([record.strip], list(earlier.values())).scores[0]
    for number, score in zip(earlier, scores.tolist(), strict=True):
        if score >= request.threshold:
            yield record.number, number, score
