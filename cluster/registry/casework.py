"""Opening and closing cases, within a write."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from cluster.model.case import CaseParty, Outcome, StoredCase
from cluster.model.errors import UnknownCase
from cluster.model.records import DatedRecord
from cluster.store import Reader, Writer
from scheduler.results import Match
from workers.errors import InvalidRequest

#: Case numbers and capture numbers are under this, which every database can compare with.
MAX_NUMBER = 2**31


def require_number(number: int, what: str) -> None:
    if not (isinstance(number, int) and 0 <= number < MAX_NUMBER):
        raise InvalidRequest(f"{number!r:.30} is not the number of a {what}")


def case_numbered(moment: Reader, number: int) -> StoredCase:
    if not (case := moment.cases.numbered(number)):
        raise UnknownCase(f"there is no case {number}")
    return case


def party_of(match: Match) -> CaseParty:
    name = match.subject
    return CaseParty(
        name, name, True, match.score, match.eye, match.rotation_deg, match.orientation
    )


def open_case(
    writer: Writer,
    parties: Sequence[CaseParty],
    caller: str,
    threshold: float | None = None,
    waiting: Sequence[DatedRecord] = (),
) -> int:
    """Given `waiting` captures, the first party is an applicant. Return the case's number."""
    number = writer.cases.last_number() + 1
    case = StoredCase(number, tuple(parties), bool(waiting), int(time.time()), caller, threshold)
    writer.cases.add(case, waiting)
    return number


def close_case(
    writer: Writer, case: StoredCase, outcome: Outcome, caller: str, **details: Any
) -> None:
    """No captures wait with a case once it is closed."""
    if case.waiting:
        writer.count_erasure()
    closed = replace(case, outcome=outcome, settled=int(time.time()), settled_by=caller, waiting=0)
    writer.cases.update(replace(closed, **details))
