"""From one store to another: making a copy, and putting one back."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from cluster.model.event import Account, Receipt
from cluster.model.person import Withdrawal
from cluster.model.status import Checkup
from cluster.store.cipher import PLAIN, for_new_gallery
from cluster.store.copying import Copy
from cluster.store.database import Database
from cluster.store.drafts import draft_folder
from cluster.store.ledger import LEDGERS, Ledger
from cluster.store.reader import Reader
from cluster.store.store import Store, Write
from cluster.store.survey import OnStep
from cluster.store.upgrade.migration import is_old, migrate
from cluster.store.upgrade.old_copies import copy_as_it_is
from cluster.store.writer import Writer
from workers.errors import DamagedGallery, InvalidRequest

#: Carries out again, within a restore, what was withdrawn after the backup was made.
Replay = Callable[[Writer, Sequence[Withdrawal]], Account]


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
                (copying := Copy(database, reading, skip_damaged, on_step)).to_new(
                    Database(target), cipher
                )
            return Checkup(copying.survey.intact_records, (*copying.survey.damage,), False)
        finally:
            database.purge()


def restore(
    backup: str | Path,
    target: str | Path,
    ledgers: Sequence[Path],
    receipt: Receipt,
    replay: Replay,
    on_step: OnStep,
) -> None:
    """Whatever `target` holds gives way to the backup, in one step with the replay."""
    with ExitStack() as stack:
        place = stack.enter_context(closing(Database(target)))
        if _real(Database(backup)) == _real(place):
            raise InvalidRequest("the backup and the gallery are one and the same")
        source = stack.enter_context(_in_todays_format(backup, place.dialect.folder))
        then = Reader(source, reading := stack.enter_context(source.snapshot()))
        lineage, known = then.state().lineage, {one.id for one in then.books.withdrawals}
        live = _later_state(target, lineage, stack)
        cipher = (live and live.cipher) or source.cipher or for_new_gallery()
        ledger = Ledger(place, lineage, cipher)
        later = {one.id: one for one in ledger.read(ledgers) if one.id not in known}

        def remember(now: Reader) -> None:
            later.update({one.id: one for one in now.books.withdrawals if one.id not in known})
            # Earlier releases kept no record of the tokens that they revoked.
            for token in then.tokens.holders().keys() - now.tokens.holders().keys():
                later[token.hex()] = Withdrawal(0, token.hex(), token=token)

        def finish(writer: Writer) -> None:
            Write(writer, receipt).conclude(None, replay(writer, list(later.values())))

        if live:
            # Where the gallery is too damaged for this, its files or tables are replaced instead.
            with suppress(DamagedGallery):
                if bool(live.cipher) == bool(cipher):
                    Copy(source, reading, False, on_step).into(live.database, remember, finish)
                    return live.purge()
                with live.snapshot() as now:
                    remember(now)
            live.close()
        return Copy(source, reading, False, on_step).to_new(place, cipher, finish, over=True)


def has_ledger(location: str | Path) -> bool:
    return any(Database(location).dialect.folder.glob(LEDGERS))


def _real(database: Database) -> str:
    return os.path.realpath(database.dialect.folder)


@contextmanager
def _in_todays_format(backup: str | Path, folder: Path) -> Iterator[Database]:
    """An earlier release's backup is left as it is, and a copy of it is migrated in `folder`."""
    with closing(Database(backup)) as database:
        database.open()
        if not is_old(database):
            migrate(database)
            yield database
            return
        with draft_folder(folder) as draft:
            copy_as_it_is(database, Database(draft / "backup"), lambda *_: None)
            with closing(Store(draft / "backup")) as store:
                yield store.database


def _later_state(target: str | Path, lineage: str, stack: ExitStack) -> Store | None:
    """The gallery that the backup is of, if that is still there and can be read."""
    with suppress(DamagedGallery):
        if Store.exists(target):
            store = stack.enter_context(closing(Store(target)))
            if (state := store.state()).lineage == lineage:
                return store
            # A cluster that starts without its gallery makes an empty one.
            if state.newest:
                raise InvalidRequest(
                    f"the backup is not of the gallery at {store.database.dialect.name}: check "
                    "both, or restore it to a new place"
                )
            store.close()
    return None
