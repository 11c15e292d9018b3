"""What a registry's overseers need: its events, its audit record and its policy."""

import threading
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, File, Query, Request
from pydantic import Field, Json

from cluster.control import RequestControl
from cluster.model.event import Event
from cluster.model.policy import Policy
from cluster.registry.administering import SetPolicy, ShowPolicy
from cluster.registry.auditing import MAX_WAIT, Audit, Events
from cluster.registry.browsing import MAX_PAGE
from irisgrid.gallery.gallery import seconds_of
from irisgrid.http.forms import Call, Form, Key, Limit
from irisgrid.http.guard import GuardedRoute, needs
from workers.errors import Busy

router = APIRouter(prefix="/v1", route_class=GuardedRoute)

Cursor = Annotated[int, Query(ge=0, lt=2**62)]


class PolicyForm(Form):
    changes: Json[dict[str, bool | int | float | None]] = Field(
        description='A JSON object, such as {"both_eyes": true}.'
    )


@dataclass(frozen=True)
class EventPage:
    events: tuple[Event, ...]
    #: The `after` with which to ask for what follows.
    next: int


@dataclass(frozen=True)
class AuditPage:
    entries: tuple[Event, ...]
    #: The `start` of the next page, if there is one.
    next: int | None


@dataclass(frozen=True)
class Token:
    name: str
    rights: list[str]


class _UntilStopping(RequestControl):
    """A follower of the events is always waiting, and would hold up every stop of the service."""

    def __init__(self, stopping: threading.Event) -> None:
        super().__init__()
        self._stopping = stopping

    def proceed(self) -> None:
        if self._stopping.is_set():
            raise Busy("busy: the service is stopping; try again shortly")
        super().proceed()


@router.get("/token", **needs(None))
def token(request: Request) -> Token:
    """The name and rights of the token that asks."""
    return Token(request.state.caller, request.state.rights)


@router.get("/events", **needs("audit"))
def events(
    call: Call,
    request: Request,
    after: Cursor = 0,
    limit: Limit = 100,
    wait: Annotated[float, Query(ge=0, le=MAX_WAIT)] = 0,
) -> EventPage:
    """What has happened since an event, in order. If nothing has, it waits so many seconds."""
    asked = Events(after, limit, wait, caller=call.caller, token=call.token)
    found = call.engine.run(asked, _UntilStopping(request.app.state.stopping))
    return EventPage(found, found[-1].number if found else after)


@router.get("/audit", **needs("audit"))
def audit(
    call: Call, subject: str | None = None, since: datetime | None = None, start: Cursor = 0
) -> AuditPage:
    """The events from a time on, or those of one person under any of their names."""
    found = call.gallery.connection.run(Audit(start, MAX_PAGE, seconds_of(since), subject))
    return AuditPage(found, found[-1].number if len(found) == MAX_PAGE else None)


@router.get("/policy", **needs(None))
def policy(call: Call) -> Policy:
    """The limits that the registry sets."""
    return call.engine.run(ShowPolicy())


@router.post("/policy", **needs("policy"))
def set_policy(call: Call, form: Annotated[PolicyForm, File()], key: Key = None) -> Policy:
    """Change some of the limits. The answer has them all."""
    return call.once(key, "policy", form).connection.run(SetPolicy(dict(form.changes)))
