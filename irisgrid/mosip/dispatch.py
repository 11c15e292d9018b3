"""Running requests side by side, with the results that the queue's order would give."""

import logging
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from irisgrid.mosip import protocol
from irisgrid.mosip.abis import Abis
from irisgrid.mosip.protocol import AbisRequest, Failure, Reason

#: Requests taken from the broker and not yet answered.
AT_ONCE = 32

log = logging.getLogger("irisgrid")


def must_follow(later: AbisRequest, earlier: AbisRequest) -> bool:
    same = later.referenceId == earlier.referenceId
    match later.action, earlier.action:
        case ("identify" | "referenceCount", "insert" | "delete") | ("delete", "identify"):
            return True
        case "insert" | "delete", "insert" | "delete" | "identify":
            return same
    return False


class Dispatcher:
    """One thread submits. A request waits only for earlier ones, so the pool cannot lock up."""

    def __init__(self, abis: Abis) -> None:
        self._abis, self._threads = abis, ThreadPoolExecutor(AT_ONCE, "abis")
        self._under_way: list[tuple[AbisRequest, Future[None]]] = []

    def submit(self, body: bytes, respond: Callable[[bytes], None]) -> None:
        fields = protocol.read_fields(body)
        try:
            request = protocol.parse(fields)
        except Failure as failure:
            self._threads.submit(respond, _refusal(fields, failure))
            return
        self._under_way = [pair for pair in self._under_way if not pair[1].done()]
        before = [done for earlier, done in self._under_way if must_follow(request, earlier)]
        pending = len(self._under_way)

        def answer() -> None:
            wait(before)
            try:
                reply = protocol.reply(fields, self._abis.run(request, pending))
            except Failure as failure:
                reply = _refusal(fields, failure)
            except Exception as error:
                log.exception("a request failed")
                reply = _refusal(fields, Failure(Reason.UNEXPECTED, type(error).__name__))
            respond(reply)

        self._under_way.append((request, self._threads.submit(answer)))

    def drain(self) -> None:
        self._threads.shutdown()


def _refusal(fields: dict[str, Any] | None, failure: Failure) -> bytes:
    request = str((fields or {}).get("requestId"))[:100]
    facts = {"request": request, "failureReason": failure.reason.value, "reason": str(failure)}
    log.warning("refused", extra=facts)
    return protocol.reply(fields, failure)
