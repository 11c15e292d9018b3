"""What each of MOSIP's requests does to the gallery. A referenceId is a subject."""

import hashlib
import json
import math
from collections.abc import Callable, Sequence
from typing import Any

from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey

from cluster.enrolling import Policy
from cluster.records import Record
from cluster.requests import Delete, Enrol, Identify, Lookup
from irisgrid.gallery import Gallery
from irisgrid.inputs.extraction import usable
from irisgrid.inputs.samples import Sample
from irisgrid.mosip.decryption import decrypt
from irisgrid.mosip.protocol import AbisRequest, Failure, Flags, Reason
from scheduler.options import SearchOptions
from scheduler.results import Match
from workers.errors import (
    InvalidRequest,
    IrisgridError,
    NoIris,
    RejectedImage,
    UnknownSubject,
    UnreadableInput,
)
from workers.eyes import Eye
from workers.reading.cbeff import is_xml
from workers.template import Template

#: The first that fits. Whatever is wrong with the cluster is a failure, and never "no candidates".
_REASONS = (
    (NoIris, Reason.NO_DATA),
    (UnreadableInput, Reason.BAD_CBEFF),
    (RejectedImage, Reason.QUALITY),
    (UnknownSubject, Reason.REFERENCE_UNKNOWN),
    (InvalidRequest, Reason.BAD_STRUCTURE),
    (IrisgridError, Reason.INTERNAL),
)
#: The protocol has no reply for an eye with the wrong label, and no one to correct it.
_AS_GIVEN = Policy(force=True, only_new_subjects=True)


class Abis:
    def __init__(
        self, gallery: Gallery, fetch: Callable[[str], bytes], keys: Sequence[RSAPrivateKey]
    ) -> None:
        self._gallery, self._fetch, self._keys = gallery.on_behalf_of("mosip"), fetch, keys

    def run(self, request: AbisRequest, pending: int) -> dict[str, Any]:
        """What a successful reply adds, or else raise Failure."""
        try:
            match request.action:
                case "insert":
                    self._insert(request)
                case "delete":
                    self._delete(request)
                case "identify":
                    return {"candidateList": self._identify(request)}
                case "pendingJobs":
                    return {"jobscount": str(pending)}
                case "referenceCount":
                    return {"count": str(self._gallery.status().subjects)}
                case _:
                    cluster = self._gallery.status().cluster
                    if cluster and not all(shard.node for shard in cluster.shards):
                        raise Failure(Reason.INTERNAL, "a shard is silent")
        except IrisgridError as error:
            reason = next(reason for kind, reason in _REASONS if isinstance(error, kind))
            raise Failure(reason, str(error)) from None
        return {}

    def _insert(self, request: AbisRequest) -> None:
        """One that is delivered again is not fetched again, as its URL may have expired."""
        subject, write = request.referenceId or "", _write_id(request)
        known = self._gallery.run(Lookup(subject, write))
        added = known.answer
        if added is None and not known.enrolled:
            records = tuple(Record(subject, t, eye) for eye, t in self._irises(request.url or ""))
            added = self._gallery.run(Enrol(records, policy=_AS_GIVEN, id=write))
        if not any(added or ()):
            raise Failure(Reason.REFERENCE_EXISTS)

    def _delete(self, request: AbisRequest) -> None:
        if not any(self._gallery.run(Delete((request.referenceId or "",), id=_write_id(request)))):
            raise Failure(Reason.REFERENCE_UNKNOWN)

    def _identify(self, request: AbisRequest) -> dict[str, Any]:
        flags, own = request.flags or Flags(), request.referenceId
        listed = request.gallery.referenceIds if request.gallery else None
        among = tuple(dict.fromkeys(reference.referenceId for reference in listed or ()))
        if own:
            templates = tuple(held.template for held in self._gallery.templates(own))
        else:
            templates = tuple(template for _, template in self._irises(request.url or ""))
        if not templates:
            raise Failure(Reason.REFERENCE_UNKNOWN)
        fpir = 10 ** (-flags.targetFPIR / 10) if flags.targetFPIR else None
        options = SearchOptions(True, fpir, exclude=(own,) if own else (), among=among or None)
        found = self._gallery.run(Identify(templates, options=options))
        if found.too_poor:
            raise RejectedImage(found.too_poor)
        matches = found.matches[: flags.maxResults]
        chances = len(templates) * self._gallery.status().templates if matches else 1
        candidates = [_candidate(match, chances) for match in matches]
        return {"count": str(len(candidates)), "candidates": candidates}

    def _irises(self, url: str) -> list[tuple[Eye | None, Template]]:
        data = self._fetch(url)
        if not is_xml(data := data if is_xml(data) else decrypt(data, self._keys)):
            raise Failure(Reason.BAD_CBEFF, "the decrypted data is not XML")
        usable(found := self._gallery.extractor(Sample(data)))
        return [(one.eye, one.outcome) for one in found if isinstance(one.outcome, Template)]


def _write_id(request: AbisRequest) -> str:
    parts = [request.id, request.requestId, request.referenceId]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]


def _candidate(match: Match, chances: int) -> dict[str, Any]:
    """The confidence is on targetFPIR's scale, for a search of the whole gallery, up to 100."""
    confidence = min(100, max(0, match.score - 10 * math.log10(max(chances, 1))))
    analytics = {"confidence": f"{confidence:.0f}", "internalScore": f"{match.score:.1f}"}
    modalities = [{"biometricType": "IIR", "analytics": analytics}]
    return {"referenceId": match.subject, "analytics": analytics, "modalities": modalities}
