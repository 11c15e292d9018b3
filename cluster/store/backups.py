"""Copying a gallery to a new place: to move it, to back it up, or to save what is left of it."""

from contextlib import closing
from pathlib import Path

from cluster.model.status import Checkup
from cluster.store.cipher import PLAIN, for_new_gallery
from cluster.store.copying import Copy
from cluster.store.database import Database
from cluster.store.ledger import LEDGERS
from cluster.store.survey import OnStep
from cluster.store.upgrade.migration import is_old, migrate
from cluster.store.upgrade.old_copies import copy_as_it_is
from workers.errors import InvalidRequest


def copy(
    source: str | Path, target: str | Path, on_step: OnStep, skip_damaged: bool, decrypt: bool
) -> Checkup:
    """The target must not exist, and appears whole or not at all."""
    with closing(Database(source)) as database:
        database.open()
        cipher = PLAIN if decrypt else database.cipher or for_new_gallery()
        try:
            if is_old(database) and not skip_damaged:
                if cipher is not database.cipher:
                    what, option = ("encrypted", " --decrypt") if cipher else ("decrypted", "")
                    raise InvalidRequest(
                        f"a gallery of an earlier release cannot be {what} as it is: back it up "
                        f"with `copy{option}`, upgrade it with `status`, and copy it again"
                    )
                return Checkup(copy_as_it_is(database, Database(target), on_step), (), False)
            migrate(database)
            with database.snapshot() as reading:
                copying = Copy(database, reading, skip_damaged, on_step)
                copying.to_new(Database(target), cipher)
            return Checkup(copying.survey.intact_records, (*copying.survey.damage,), False)
        finally:
            database.purge()


def has_ledger(location: str | Path) -> bool:
    return any(Database(location).dialect.folder.glob(LEDGERS))
