"""Checking what scores claim against what strangers really score, from searches made anyway."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from scheduler.options import charge

#: Strangers are counted at the multiples of this score.
STEP = 10
#: A search counts at the one score that it claims at most this many strangers to reach, and more
#: than a tenth as many. At a higher one, missed mates would outnumber them.
MOST_CLAIMED = 2
#: No search adds more than this many, so that one odd capture raises no alarm.
MOST_SEEN = 8
#: A count is too high if it passes the claim by this many deviations, and this many more.
DEVIATIONS, SURPLUS = 4, 20
TOO_HIGH = (
    "strangers score higher than they should, so false matches are likelier than is claimed. "
    "See whether a camera lays a pattern over its pictures"
)


@dataclass(frozen=True)
class StrangerTally:
    score: int
    #: How many strangers reached that score, and the most that it claims would.
    seen: int
    claimed: float

    @property
    def is_too_high(self) -> bool:
        return self.seen > self.claimed + DEVIATIONS * math.sqrt(self.claimed) + SURPLUS

    def __str__(self) -> str:
        return f"{self.seen:,} reached {self.score}, where at most {self.claimed:,.0f} are claimed"

    @classmethod
    def among(cls, comparisons: int, score: int, seen: int = 0) -> "StrangerTally":
        return cls(score, seen, comparisons * 10 ** (-score / 10))

    @classmethod
    def for_search(cls, comparisons: int, threshold: float) -> "StrangerTally | None":
        """None if the search can tell nothing. Whoever reaches its threshold may be no stranger."""
        score = STEP * math.ceil(charge(comparisons / MOST_CLAIMED) / STEP)
        return cls.among(comparisons, score) if 0 < score <= threshold - STEP else None

    def having_seen(self, strangers: int) -> "StrangerTally":
        return replace(self, seen=min(strangers, MOST_SEEN))


def by_score(tallies: Iterable[StrangerTally]) -> tuple[StrangerTally, ...]:
    """Their sum at each score, from the lowest."""
    sums = dict[int, StrangerTally]()
    for one in tallies:
        old = sums.get(one.score, StrangerTally(one.score, 0, 0))
        sums[one.score] = StrangerTally(one.score, old.seen + one.seen, old.claimed + one.claimed)
    return tuple(sums[score] for score in sorted(sums))
