"""The people whose irises cannot be checked, and who go on only once that has been decided.

No reply sends such a person to MOSIP's manual adjudication, which needs another person as the
candidate. But MOSIP tries a failed packet again, with the same samples under a new referenceId. So
a packet fails until it is passed here, and is recognized by a digest of its samples.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from defusedxml import ElementTree

from cluster.model.packet import PacketDecision, PacketProblem, UncheckedReference
from cluster.registry.packets import ListUnchecked
from irisgrid.gallery.gallery import Gallery
from workers.template.template import Template


@dataclass(frozen=True)
class Packet:
    """One registration's samples. As JSON, this is a line of `unchecked --json`."""

    #: One for each of MOSIP's attempts, oldest first.
    references: tuple[str, ...]
    first_seen: str
    problem: PacketProblem
    reason: str
    decision: PacketDecision
    decided_by: str | None
    note: str | None


def packets(gallery: Gallery) -> list[Packet]:
    """Oldest first."""
    attempts, after = defaultdict[str, list[UncheckedReference]](list), ""
    while page := gallery.connection.run(ListUnchecked(after)):
        after = page[-1].reference
        for entry in page:
            attempts[entry.packet].append(entry)
    return sorted(map(_packet, attempts.values()), key=lambda packet: packet.first_seen)


def digest_of_cbeff(cbeff: bytes) -> str | None:
    """Of the samples alone, as MOSIP writes the XML anew each time. None if it holds no sample."""
    blocks = ElementTree.fromstring(cbeff, forbid_dtd=True).iterfind(".//{*}BDB")
    samples = [text for block in blocks if (text := "".join((block.text or "").split()))]
    return _digest(samples) if samples else None


def digest_of_irises(templates: Iterable[Template]) -> str:
    return _digest(template.digest.hex() for template in templates)


def _digest(samples: Iterable[str]) -> str:
    return hashlib.sha256(json.dumps(sorted(samples)).encode()).hexdigest()


def _packet(attempts: Sequence[UncheckedReference]) -> Packet:
    in_order = sorted(attempts, key=lambda entry: entry.time)
    first, references = in_order[0], tuple(entry.reference for entry in in_order)
    decided = (first.decision, first.decided_by, first.note)
    return Packet(references, first.time, first.problem, first.reason, *decided)
