"""How a gallery and its cluster are doing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from cluster.model.capture import Standing
from scheduler.strangers import StrangerTally, by_score

#: `cluster/shards/ranges/shard_map.py` draws the ways between them.
ReplicaState = Literal["loading", "serving", "leaving"]


@dataclass(frozen=True)
class ShardStatus:
    """One replica of one shard."""

    #: The address of its node, or None while it does not answer.
    node: str | None
    templates: int
    #: How many enrolled or deleted records it has yet to catch up with. A search waits for them.
    lag: int
    #: The first and last of its buckets.
    buckets: tuple[int, int]
    state: ReplicaState


@dataclass(frozen=True)
class ClusterStatus:
    nodes: tuple[str, ...]
    schedulers: int
    shards: tuple[ShardStatus, ...]
    #: Requests accepted and not yet answered.
    queue_depth: int
    dead_letters: int
    #: Copies asked of each shard, and the fewest that any shard has loaded and answering.
    copies_wanted: int
    copies_held: int

    @property
    def is_whole(self) -> bool:
        """Whether every shard has a replica that answers."""
        heard = {shard.buckets for shard in self.shards if shard.node}
        return all(shard.buckets in heard for shard in self.shards)


@dataclass(frozen=True)
class Strangers:
    """How strangers have scored in the last week's searches, beside what the scores claim."""

    tallies: tuple[StrangerTally, ...] = ()
    #: Whether too many scored high: over all, or for one caller on one day. Those are named.
    too_high: bool = False
    callers: tuple[str, ...] = ()

    @classmethod
    def of(cls, daily: Sequence[tuple[str, StrangerTally]]) -> "Strangers":
        callers = sorted({caller for caller, tally in daily if tally.is_too_high})
        tallies = by_score(tally for _, tally in daily)
        return cls(tallies, bool(callers) or any(t.is_too_high for t in tallies), tuple(callers))


@dataclass(frozen=True)
class Status:
    subjects: int
    templates: int
    measures: tuple[str, ...]
    noise: tuple[float, ...]
    shards: int
    format: int
    #: The number of the latest record enrolled or deleted.
    newest: int
    cluster: ClusterStatus | None = None
    encrypted: bool = False
    #: Templates that were enrolled in bulk, and that `dedupe` has yet to check.
    awaiting_dedupe: int = 0
    strangers: Strangers = Strangers()


@dataclass(frozen=True)
class Damage:
    """Something in the store that is not as it was written. Whatever is unknown of it is None."""

    problem: str
    record: int | None = None
    subject: str | None = None
    capture: int | None = None


@dataclass(frozen=True)
class DoubtfulCapture:
    """One that is intact, but is not known to be its subject's eye."""

    subject: str
    capture: int
    standing: Standing


@dataclass(frozen=True)
class Checkup:
    #: How many templates were verified.
    intact: int
    damage: tuple[Damage, ...]
    #: Whether what was damaged has been removed.
    repaired: bool
    to_review: tuple[DoubtfulCapture, ...] = ()
