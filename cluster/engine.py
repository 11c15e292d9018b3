"""Carrying out requests: every write through the gate, and every answer on record."""

import inspect
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

import msgspec

from cluster.control import RequestControl
from cluster.gate.gate import Gate, ScanNeeded, Scans
from cluster.model.event import Account, Receipt
from cluster.registry.restoring import Replay
from cluster.request import Answer, Read, Request, Write
from cluster.search.resources import Resources
from cluster.search.screening import Screening
from cluster.store import Reader
from workers.errors import Cancelled, GalleryError, InvalidRequest


class Engine:
    def __init__(self, resources: Resources) -> None:
        self.resources, self.store = resources, resources.store

    def run(self, request: Request[Answer], control: RequestControl | None = None) -> Answer:
        control = control or RequestControl()
        control.caller, control.by_token = request.caller, bool(request.token)
        # A write that was accepted is carried out even if its token is then revoked.
        if (token := request.token) and not request.is_write:
            control.depend_on(lambda: self._require_token(token))
        try:
            if isinstance(request, Write):
                return cast(Answer, self._write(request, control))
            return self._read(cast(Read[Answer], request), control)
        except InvalidRequest as error:
            if request.action:
                refusal = Account("refused", (f"refused, as {error.in_brief}.",))
                self.store.note(request.receipt(), lambda _: (None, refusal))
            raise

    def heed_ledger(self) -> None:
        """If an older state has taken the store's place, erase again whoever that let back."""
        if later := self.store.ledger.unknown_to_store():
            self.run(Replay(tuple(later), caller="irisgrid"))
        self.store.ledger.follow()

    def close(self) -> None:
        self.resources.cores.close()
        self.resources.compute.close()
        self.store.close()

    def _read(self, request: Read[Answer], control: RequestControl) -> Answer:
        found = request.carry_out(self.resources, control)

        def conclude(moment: Reader) -> tuple[Answer, Account]:
            account = request.account(answer := request.confirm(moment, found))
            return answer, replace(account, words=(*account.words, "."))

        if not request.action:
            return found
        with suppress(*([GalleryError] if request.works_read_only else [])):
            return self.store.note(request.receipt(), conclude)
        return found

    def _write(self, request: Write[Answer, Any], control: RequestControl) -> Answer:
        """No lock is held during a scan, so a write that needs one is begun again after it."""
        request.prepare()
        receipt, scans = replace(request.receipt(), fingerprint=request.fingerprint()), Scans()
        while True:
            try:
                return self._attempt(request, receipt, scans)
            except ScanNeeded as needed:
                scans[needed.key] = Screening(
                    self.resources, needed.probes, needed.options, control
                )

    def _attempt(self, request: Write[Answer, Any], receipt: Receipt, scans: Scans) -> Answer:
        with self.store.writing(receipt) as write:
            if write.earlier:
                return request.answer(write.writer, _recalled(request, write.earlier[0]))
            erased_before = write.writer.state().last_erasure
            gate = Gate(write.writer, request.caller, bool(request.token), scans)
            memo = request.change(gate)
            gate.finish()
            answer = request.answer(write.writer, memo)
            account = gate.remarks.added_to(request.account(answer))
            strangers = tuple(scan.strangers for scan in scans.values() if scan.strangers)
            write.conclude(
                msgspec.to_builtins(request.remembered(memo)), replace(account, strangers=strangers)
            )
        if write.writer.state().last_erasure != erased_before:
            self.resources.compute.shards.drop_deleted()
        return answer

    def _require_token(self, digest: bytes) -> None:
        if not self.store.holder_of(digest):
            raise Cancelled("the token that asked for this has been revoked")


def _recalled(request: Write[Any, Any], remembered: Any) -> Any:
    try:
        return msgspec.convert(remembered, inspect.signature(request.change).return_annotation)
    except msgspec.ValidationError:
        raise InvalidRequest(
            f"the request id {request.id!r} was used for a different write"
        ) from None
