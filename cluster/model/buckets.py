"""How people are spread over shards, and what a shard holds of them."""

from typing import NamedTuple

import numpy as np

from workers.arrays import Bytes, Floats, Integers

#: A person's id decides their bucket, and a shard holds a range of buckets.
BUCKETS = 4096
_FIBONACCI = 0x9E3779B97F4A7C15


class Entries(NamedTuple):
    """What a shard holds of some records, a row each."""

    records: Integers
    people: Integers
    measurements: Floats
    sketches: Bytes
    #: Places in `workers.pose.FOOTINGS`.
    footings: Bytes


class Tally(NamedTuple):
    """How many records some buckets hold, and the sum of their numbers."""

    records: int
    total: int


def bucket_of(person: int) -> int:
    """Fibonacci hashing, which spreads consecutive ids evenly."""
    return (person * _FIBONACCI % 2**64) * BUCKETS >> 64


def buckets_of(people: Integers) -> Integers:
    """`bucket_of` for many."""
    return (people.astype(np.uint64) * _FIBONACCI // (2**64 // BUCKETS)).astype(np.int64)
