"""From one gallery to another: some subjects, a whole copy, or a backup that is put back."""

import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from cluster.local import open_local
from cluster.model.answers import Copied, Restored
from cluster.model.capture import MAX_RECORDS
from cluster.model.names import canonical
from cluster.model.status import Checkup
from cluster.registry import restoring
from cluster.registry.moving import MAX_EXPORTED, Export, ExportedSubjects, Import
from cluster.request import this_user
from cluster.store import OnStep, backups
from irisgrid.gallery.connection import Connection, batches
from workers.errors import UnknownSubject

Place = str | os.PathLike[str]


def copy_gallery(
    source: Place,
    target: Place,
    progress: OnStep = lambda *_: None,
    skip_damaged: bool = False,
    decrypt: bool = False,
) -> Checkup:
    """Copy one moment of `source`, which may be in use, verifying every record.

    While a key is set, the copy is encrypted, unless `decrypt` says otherwise.
    """
    copied = backups.copy(os.fspath(source), os.fspath(target), progress, skip_damaged, decrypt)
    # This may be a backup that is being put where its gallery was.
    if backups.has_ledger(os.fspath(target)):
        open_local(os.fspath(target)).close()
    return copied


def restore(
    connection: Connection, backup: Place, erasures: Sequence[Place], progress: OnStep
) -> Restored:
    caller, ledgers = connection.envelope.get("caller", this_user()), list(map(Path, erasures))
    connection.location.close()
    restored = restoring.restore(
        os.fspath(backup), connection.location.text, ledgers, caller, progress
    )
    connection.location.backend()
    return restored


def copy_subjects(
    source: Connection, target: Connection, names: Iterable[str], allow_erased: bool, decrypt: bool
) -> Iterator[Copied]:
    writes = itertools.count()
    for batch in batches(names, MAX_EXPORTED):
        results = add_parcel(target, source.run(Export(batch)), allow_erased, decrypt, writes)
        for name in batch:
            unknown = Copied(name, "error", reason=str(UnknownSubject.named(name)))
            yield results.get(name) or results.get(canonical(name), unknown)


def add_parcel(
    target: Connection,
    parcel: ExportedSubjects,
    allow_erased: bool,
    decrypt: bool,
    writes: Iterator[int],
) -> dict[str, Copied]:
    """Import it in as many writes as its size takes. `writes` numbers them."""
    results: dict[str, Copied] = {}
    for piece in _pieces(parcel):
        for one in target.for_write(next(writes)).run(Import(piece, allow_erased, decrypt)):
            before = results.get(one.subject, replace(one, templates=0))
            status = before if one.status == "already_there" or before.reason else one
            results[one.subject] = replace(status, templates=before.templates + one.templates)
    return results


def _pieces(parcel: ExportedSubjects) -> Iterator[ExportedSubjects]:
    """Each piece of a subject repeats their first capture, by which the target knows them again."""
    if len(parcel.records) <= MAX_RECORDS:
        yield from [parcel] if parcel.by_subject() else []
        return
    for name, own in parcel.by_subject().items():
        exceptions = {key: why for key, why in parcel.exceptions.items() if key == name}
        for batch in [*batches(own[1:], MAX_RECORDS - 1)] or [()]:
            yield replace(parcel, records=(*own[:1], *batch), exceptions=exceptions)
