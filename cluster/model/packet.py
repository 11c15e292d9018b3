"""A MOSIP reference whose irises could not be checked, and what a person decided of it."""

from dataclasses import dataclass
from typing import Literal

#: The packet holds no iris, or only rejected images, or irises too poor to have found their mates.
PacketProblem = Literal["no_iris", "unusable", "too_poor"]
PacketDecision = Literal["waiting", "passed", "refused"]


@dataclass(frozen=True)
class UncheckedReference:
    reference: str
    #: A digest of the person's samples. MOSIP sends them again and again, under new references.
    packet: str
    problem: PacketProblem
    #: The problem in words.
    reason: str
    #: ISO 8601, in UTC.
    time: str
    decision: PacketDecision = "waiting"
    decided_by: str | None = None
    note: str | None = None
