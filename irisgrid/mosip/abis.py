"""What each of MOSIP's requests does to the gallery. A referenceId is a subject."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey

from cluster.model.answers import Intake
from cluster.model.capture import Record
from cluster.model.packet import PacketProblem, UncheckedReference
from cluster.registry.enrolling import Enrol, EnrolPolicy
from cluster.registry.erasing import Delete
from cluster.registry.identifying import Identify
from cluster.registry.packets import FindUnchecked, Listing, Lookup, NoteUnchecked
from irisgrid.gallery.gallery import Gallery
from irisgrid.inputs.extractor import usable
from irisgrid.inputs.samples import Sample
from irisgrid.mosip.decryption import decrypt
from irisgrid.mosip.packets import digest_of_cbeff, digest_of_irises
from irisgrid.mosip.protocol import AbisRequest, Failure, Flags, Reason
from scheduler.found import Found, Match
from scheduler.options import SearchOptions
from workers.errors import (
    InvalidRequest,
    IrisgridError,
    NoIris,
    RejectedImage,
    UnknownSubject,
    UnreadableInput,
)
from workers.label import Eye
from workers.reading.cbeff import is_xml
from workers.template.template import Template

#: The first that fits. Whatever is wrong with the cluster is a failure, and never "no candidates".
_REASONS = (
    (NoIris, Reason.NO_DATA),
    (UnreadableInput, Reason.BAD_CBEFF),
    (RejectedImage, Reason.QUALITY),
    (UnknownSubject, Reason.REFERENCE_UNKNOWN),
    (InvalidRequest, Reason.BAD_STRUCTURE),
    (IrisgridError, Reason.INTERNAL),
)
#: The protocol has no reply for an eye with the wrong label, and no one to correct it. And it is
#: MOSIP that decides whether a reference comes back.
_AS_GIVEN = EnrolPolicy(force=True, only_new_subjects=True, allow_erased=True)


class Abis:
    def __init__(
        self,
        gallery: Gallery,
        fetch: Callable[[str], bytes],
        keys: Sequence[RSAPrivateKey],
        passes_unchecked: bool = False,
    ) -> None:
        """With `passes_unchecked`, a person with no usable iris is listed, but does not wait."""
        self._passes_unchecked = passes_unchecked
        self._gallery, self._fetch, self._keys = gallery.on_behalf_of("mosip"), fetch, keys
        self._run = self._gallery.connection.run

    def run(self, request: AbisRequest, pending: int) -> dict[str, Any]:
        """What a successful reply adds, or else raise Failure."""
        try:
            match request.action:
                case "insert":
                    self._insert(request)
                case "delete":
                    self._delete(request)
                case "identify":
                    return self._identify(request)
                case "pendingJobs":
                    return {"jobscount": str(pending)}
                case "referenceCount":
                    return {"count": str(self._gallery.status().subjects)}
                case _:
                    cluster = self._gallery.status().cluster
                    if cluster and not cluster.is_whole:
                        raise Failure(Reason.INTERNAL, "a shard is silent")
        except IrisgridError as error:
            reason = next(reason for kind, reason in _REASONS if isinstance(error, kind))
            raise Failure(reason, str(error)) from None
        return {}

    def _insert(self, request: AbisRequest) -> None:
        """One that is delivered again is not fetched again, as its URL may have expired."""
        subject, write = request.referenceId or "", _write_id(request)
        known = self._run(Lookup(subject, write))
        answer = known.answer
        if answer is None and not (known.enrolled or _is_passed(self._listed(subject))):
            answer = self._enrol_or_list(subject, self._cbeff(request.url or ""), write)
        if isinstance(answer, Listing) and answer.decision != "passed":
            raise _held(answer.decision, answer.problem)
        if not (
            isinstance(answer, Listing) or any(one.status == "enrolled" for one in answer or ())
        ):
            raise Failure(Reason.REFERENCE_EXISTS)

    def _enrol_or_list(
        self, subject: str, cbeff: bytes, write: str
    ) -> tuple[Intake, ...] | Listing:
        try:
            records = tuple(Record(subject, t, eye) for eye, t in self._irises(cbeff))
        except (NoIris, RejectedImage) as error:
            if not (packet := digest_of_cbeff(cbeff)):
                raise
            problem: PacketProblem = "no_iris" if isinstance(error, NoIris) else "unusable"
            return self._list(subject, packet, problem, str(error), write)
        return self._run(Enrol(records, policy=_AS_GIVEN, id=write))

    def _delete(self, request: AbisRequest) -> None:
        subject, write = request.referenceId or "", _write_id(request)
        (erasure,) = self._run(Delete((subject,), id=write))
        if not erasure.found:
            raise Failure(Reason.REFERENCE_UNKNOWN)

    def _identify(self, request: AbisRequest) -> dict[str, Any]:
        own = request.referenceId
        if not own:
            templates = tuple(t for _, t in self._irises(self._cbeff(request.url or "")))
        elif not (templates := self._templates(own)):
            return self._unchecked(own)
        flags = request.flags or Flags()
        fpir = 10 ** (-flags.targetFPIR / 10) if flags.targetFPIR else None
        among = self._with_irises(request.among) if request.among else request.among
        if among == ():
            return _candidate_list([])
        options = SearchOptions(True, fpir, exclude=(own,) if own else (), among=among)
        found = self._run(Identify(templates, options=options))
        matches = found.matches[: flags.maxResults]
        reply = _candidate_list([_candidate(match, found.charge) for match in matches])
        if not (too_poor := self._too_poor(templates, options, found)):
            return reply
        if not own:
            raise RejectedImage(too_poor)
        self._list(own, digest_of_irises(templates), "too_poor", too_poor, _write_id(request))
        # Once passed, it still shows the same pictures, which may be another registration's.
        return self._unchecked(own) | reply

    def _too_poor(
        self, templates: tuple[Template, ...], options: SearchOptions, found: Found
    ) -> str | None:
        """Finding the very same pictures says nothing of a probe's worth.

        They are usually MOSIP's earlier attempts at this packet, and MOSIP drops those candidates.
        """
        packet, names = digest_of_irises(templates), [match.subject for match in found.matches]
        if names and all(digest_of_irises(self._templates(name)) == packet for name in names):
            without = replace(options, exclude=(*options.exclude, *names))
            found = self._run(Identify(templates, options=without))
        return found.too_poor

    def _unchecked(self, reference: str) -> dict[str, Any]:
        """The reply for a reference that could not be searched for, if it has been passed."""
        if not (entry := self._listed(reference)):
            raise Failure(Reason.REFERENCE_UNKNOWN)
        if not _is_passed(entry):
            raise _held(entry.decision, entry.problem)
        analytics = {"confidence": "0", "internalScore": "0", "irisChecked": "false"}
        analytics |= {"problem": entry.problem, "passedBy": entry.decided_by or ""}
        return _candidate_list([]) | {"analytics": analytics}

    def _with_irises(self, references: tuple[str, ...]) -> tuple[str, ...]:
        """MOSIP also names the references whose inserts enrolled nothing."""
        listed = self._run(FindUnchecked(references))
        without = {entry.reference for entry in listed if entry.problem != "too_poor"}
        return tuple(name for name in references if name not in without or self._templates(name))

    def _list(
        self, reference: str, packet: str, problem: PacketProblem, reason: str, write: str
    ) -> Listing:
        note = NoteUnchecked(reference, packet, problem, reason, self._passes_unchecked, id=write)
        return self._run(note)

    def _listed(self, reference: str) -> UncheckedReference | None:
        return next(iter(self._run(FindUnchecked((reference,)))), None)

    def _templates(self, subject: str) -> tuple[Template, ...]:
        return tuple(image.template for image in self._gallery.templates(subject))

    def _cbeff(self, url: str) -> bytes:
        data = self._fetch(url)
        if not is_xml(data := data if is_xml(data) else decrypt(data, self._keys)):
            raise Failure(Reason.BAD_CBEFF, "the decrypted data is not XML")
        return data

    def _irises(self, cbeff: bytes) -> list[tuple[Eye | None, Template]]:
        usable(found := self._gallery.connection.extractor(Sample(cbeff)))
        return [(one.eye, one.outcome) for one in found if isinstance(one.outcome, Template)]


def _is_passed(entry: UncheckedReference | None) -> bool:
    return entry is not None and entry.decision == "passed"


def _held(decision: str, problem: str) -> Failure:
    reason = Reason.NO_DATA if problem == "no_iris" else Reason.QUALITY
    return Failure(reason, f"{problem}, and {decision}: see `irisgrid unchecked`")


def _write_id(request: AbisRequest) -> str:
    parts = [request.id, request.requestId, request.referenceId]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def _candidate_list(candidates: list[dict[str, Any]]) -> dict[str, Any]:
    return {"candidateList": {"count": str(len(candidates)), "candidates": candidates}}


def _candidate(match: Match, charge: float) -> dict[str, Any]:
    """The confidence is on targetFPIR's scale, for the search that was made, up to 100."""
    confidence = min(100, max(0, match.score - charge))
    analytics = {"confidence": f"{confidence:.0f}", "internalScore": f"{match.score:.1f}"}
    analytics["orientation"] = match.orientation
    modalities = [{"biometricType": "IIR", "analytics": analytics}]
    return {"referenceId": match.subject, "analytics": analytics, "modalities": modalities}
