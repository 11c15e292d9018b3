"""What a gallery answers, other than to a search."""

from dataclasses import dataclass
from datetime import UTC, datetime

from cluster.model.records import Damage, DatedRecord
from cluster.shards.ranges.shard_map import ReplicaState
from workers.eyes import Eye
from workers.template.orientation import Orientation
from workers.template.template import Template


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


@dataclass(frozen=True)
class Duplicate:
    """Two subjects who are one person, and the score of their best pair of templates."""

    subjects: tuple[str, str]
    score: float
    #: Which way round the one's best image is against the other's.
    orientation: Orientation = "upright"


@dataclass(frozen=True)
class EnrolledImage:
    eye: Eye | None
    template: Template
    #: Its number among its subject's captures, from 1.
    capture: int
    #: When it was enrolled, in ISO 8601. None if that was before the gallery kept times.
    time: str | None
    #: The name of the file that it came from, if there was one.
    source: str

    @classmethod
    def of(cls, dated: DatedRecord, capture: int) -> "EnrolledImage":
        record = dated.record
        return cls(record.eye, record.template, capture, as_iso(dated.time), record.source)


@dataclass(frozen=True)
class WriteStatus:
    #: Whether the subject asked about is enrolled.
    enrolled: bool
    #: The write's answer, if it has been carried out.
    answer: tuple[bool | int | str, ...] | None


@dataclass(frozen=True)
class Checkup:
    #: How many templates were verified.
    intact: int
    damage: tuple[Damage, ...]
    #: Whether what was damaged has been removed.
    repaired: bool


def as_iso(seconds: int | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat()
