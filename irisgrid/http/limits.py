"""The service's limits, for clients that check their input before they send it."""

from dataclasses import dataclass

from fastapi import APIRouter

from cluster.model.names import MAX_NOTE_LENGTH
from irisgrid.http.admission import MAX_BODY_BYTES
from irisgrid.http.guard import GuardedRoute, needs
from workers.oracles.calibration import MEASURED_SCORE
from workers.reading.limits import MAX_BURST

router = APIRouter(prefix="/v1", route_class=GuardedRoute)


@dataclass(frozen=True)
class Limits:
    #: In one request.
    images: int
    body_bytes: int
    #: Of the note on a decision, in characters.
    note_length: int
    #: The false match rate of a higher score is extrapolated.
    measured_score: float


@router.get("/limits", **needs(None))
async def limits() -> Limits:
    """The most that a request may hold, and the highest score whose rate has been measured."""
    return Limits(MAX_BURST, MAX_BODY_BYTES, MAX_NOTE_LENGTH, MEASURED_SCORE)
