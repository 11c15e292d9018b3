"""What can be asked of a gallery, in process or through the queue.

A class is all that a request needs. Its fields are its message, and declare their own limits. It
says in words what it asks and what came of it, and the engine puts that on record. The requests
themselves are in `cluster.registry`.
"""

import hashlib
import json
import os
import pwd
import socket
import uuid
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import cache, partial
from typing import Annotated, Any, ClassVar, Generic, Protocol, TypeVar

from cluster.control import RequestControl
from cluster.gate.gate import Gate
from cluster.model.capture import Record
from cluster.model.checked import Checked
from cluster.model.event import Account, Receipt, Words
from cluster.model.names import check_name
from cluster.search.resources import Resources
from cluster.store import Reader
from workers.template.template import Template

Answer = TypeVar("Answer")
Memo = TypeVar("Memo")


@cache
def this_user() -> str:
    user = str(os.getuid())
    with suppress(KeyError):
        user = pwd.getpwuid(os.getuid()).pw_name
    return f"{user}@{socket.gethostname()}"


@dataclass(frozen=True, kw_only=True)
class Request(Checked, Generic[Answer]):
    #: What the record of events calls it. None for what only watches the gallery or that record.
    action: ClassVar[str | None]
    #: An urgent request is taken when the queue is full, and fails at once when the store does.
    is_urgent: ClassVar[bool] = False
    #: Its answer shows enrolled irises, and so must not lie about uncollected.
    shows_irises: ClassVar[bool] = False

    id: Annotated[str, partial(check_name, what="request id")] = field(
        default_factory=lambda: uuid.uuid4().hex
    )
    #: Who asks, for the record and for a fair share.
    caller: Annotated[str, partial(check_name, what="caller")] = field(default_factory=this_user)
    #: The digest of the HTTP token that it came with. The policy then binds it, and a search ends
    #: if the token is revoked.
    token: bytes | None = None

    @classmethod
    def kind(cls) -> str:
        """Its name in messages and metrics."""
        return cls.__name__.lower()

    @property
    def is_write(self) -> bool:
        return isinstance(self, Write)

    @property
    def keeps_order(self) -> bool:
        return False

    @property
    def creates(self) -> bool:
        """Whether it makes the gallery, if there is none."""
        return False

    def question(self) -> Words:
        """What is asked, such as "register Ada"."""
        return (str(self.action),)

    def account(self, answer: Answer) -> Account:
        """What came of it."""
        return Account("done", ("done",))

    def receipt(self) -> Receipt:
        return Receipt(
            self.id, self.caller, str(self.action), ("Asked to ", *self.question(), ": ")
        )


@dataclass(frozen=True, kw_only=True)
class Read(Request[Answer]):
    """A request that changes nothing of the registry."""

    #: It is answered even where it cannot be recorded, as by a backup on read-only media.
    works_read_only: ClassVar[bool] = False

    def carry_out(self, resources: Resources, control: RequestControl) -> Answer:
        raise NotImplementedError

    def confirm(self, moment: Reader, answer: Answer) -> Answer:
        """A last look at the record of events, just before this answer joins it."""
        return answer


@dataclass(frozen=True, kw_only=True)
class Write(Request[Answer], Generic[Answer, Memo]):
    """A change. It is carried out once for each id, and however late."""

    #: Whether it may have to check someone against everyone else.
    may_scan: ClassVar[bool] = False

    @property
    def keeps_order(self) -> bool:
        """Writes go in the order of the queue, but one that scans would hold up the others."""
        return not self.may_scan

    def prepare(self) -> None:
        """Do what takes long, and can be done before the store is locked."""

    def change(self, gate: Gate) -> Memo:
        """Return what `answer` needs. Of several calls, only the last counts."""
        raise NotImplementedError

    def remembered(self, memo: Memo) -> Memo:
        """What the store keeps in case of a repeat. It outlasts an erasure, so it names no one."""
        return memo

    def answer(self, moment: Reader, memo: Memo) -> Answer:
        raise NotImplementedError

    def fingerprint(self) -> bytes:
        content = {
            k: getattr(self, k) for k in (f.name for f in fields(self)) if k not in ("id", "token")
        }
        text = json.dumps([self.kind(), content], sort_keys=True, default=_as_json)
        return hashlib.sha256(text.encode()).digest()


class Backend(Protocol):
    """Something that answers requests, from any number of threads."""

    def run(self, request: Request[Answer], control: RequestControl | None = None) -> Answer: ...

    def close(self) -> None: ...


def _as_json(value: Any) -> Any:
    """A picture is the same whatever its file is called."""
    match value:
        case Record():
            return value.subject, value.template, value.eye, value.measurements
        case Template():
            return value.digest
        case bytes():
            return value.hex()
    return vars(value)
