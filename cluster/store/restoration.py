"""Putting a backup in a gallery's place, in one step with what has been withdrawn since."""

import json
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import sqlalchemy as sql

from cluster.model.event import Account, Receipt
from cluster.model.person import Withdrawal
from cluster.store import history, schema
from cluster.store.cipher import Cipher, for_new_gallery
from cluster.store.codec import Row
from cluster.store.copying import Copy
from cluster.store.database import AT_ONCE, Database
from cluster.store.drafts import draft_folder
from cluster.store.ledger import Ledger
from cluster.store.reader import Reader
from cluster.store.state import read_format
from cluster.store.store import OpenWrite, Store
from cluster.store.survey import OnStep
from cluster.store.upgrade.migration import is_old, migrate
from cluster.store.upgrade.old_copies import copy_as_it_is
from cluster.store.writer import Writer
from workers.errors import DamagedGallery, InvalidRequest

#: Carries out again, within a restore, what was withdrawn after the backup was made.
EraseAgain = Callable[[Writer, Sequence[Withdrawal]], Account]


def restore(
    backup: str | Path,
    target: str | Path,
    ledgers: Sequence[Path],
    receipt: Receipt,
    replay: EraseAgain,
    on_step: OnStep,
) -> None:
    """The backup is only read. If this fails, the target is as it was."""
    with ExitStack() as stack:
        given, place = (stack.enter_context(closing(Database(one))) for one in (backup, target))
        if os.path.realpath(given.dialect.folder) == os.path.realpath(place.dialect.folder):
            raise InvalidRequest("the backup and the gallery are one and the same")
        given.open()
        source = stack.enter_context(_in_todays_format(given, place.dialect.folder))
        then = Reader(source, stack.enter_context(source.snapshot()))
        if live := _live_gallery(place, given, then):
            stack.enter_context(closing(live))
        # A restore never decrypts, and encrypts only what is encrypted on one side, or is new.
        cipher = (live.cipher or source.cipher) if live else (source.cipher or for_new_gallery())
        withdrawn = Ledger(place, then.state().lineage, cipher).read(ledgers)
        restoration = _Restoration(source, then, cipher, withdrawn, receipt, replay, on_step)
        if live:
            restoration.over(live)
        else:
            restoration.in_place_of(place)


class _Restoration:
    def __init__(
        self,
        source: Database,
        then: Reader,
        cipher: Cipher,
        withdrawn: Sequence[Withdrawal],
        receipt: Receipt,
        replay: EraseAgain,
        on_step: OnStep,
    ) -> None:
        self._source, self._then, self._cipher = source, then, cipher
        self._receipt, self._replay, self._on_step = receipt, replay, on_step
        self._withdrawn = {one.id: one for one in withdrawn}

    def in_place_of(self, place: Database) -> None:
        """For a place where nothing can be read."""
        self._copy().to_new(place, self._cipher, self._finish, over=True)

    def over(self, live: Store) -> None:
        copy = self._copy()
        try:
            copy.into(live.database, self._cipher, self._note_withdrawals, self._finish)
        except DamagedGallery:
            if copy.survey.damage:
                raise
            self._over_damaged(live)
        else:
            live.purge()

    def _over_damaged(self, live: Store) -> None:
        """Its file or tables are replaced. Its events are set aside first, and put back."""
        now, after = live.state(), self._then.events.last_number()
        with suppress(DamagedGallery), live.snapshot() as moment:
            self._note_withdrawals(moment)
        live.database.dialect.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryFile("w+", dir=live.database.dialect.folder) as aside:
            for rows in _readable_events(live.database, after):
                print(json.dumps(rows), file=aside)
            aside.seek(0)

            def finish(writer: Writer) -> None:
                for line in aside:
                    writer.events.insert(json.loads(line))
                writer.events.fill_gaps()
                self._finish(writer)

            live.close()
            self._copy().to_new(live.database, self._cipher, finish, over=True, succeeding=now)

    def _copy(self) -> Copy:
        return Copy(self._source, self._then.transaction, False, self._on_step)

    def _note_withdrawals(self, now: Reader) -> None:
        # Earlier releases kept no record of the tokens that they revoked.
        for token in self._then.tokens.holders().keys() - now.tokens.holders().keys():
            self._withdrawn[token.hex()] = Withdrawal(0, token.hex(), token=token)
        for one in now.books.withdrawals:
            self._withdrawn[one.id] = one

    def _finish(self, writer: Writer) -> None:
        account = self._replay(writer, list(self._withdrawn.values()))
        OpenWrite(writer, self._receipt).conclude(None, account)


@contextmanager
def _in_todays_format(backup: Database, folder: Path) -> Iterator[Database]:
    """An earlier release's backup is left as it is, and a copy of it is migrated in `folder`."""
    if not is_old(backup):
        migrate(backup)
        yield backup
        return
    with draft_folder(folder) as draft:
        copy_as_it_is(backup, Database(draft / "backup"), lambda *_: None)
        with closing(Store(draft / "backup")) as store:
            yield store.database


def _live_gallery(place: Database, backup: Database, then: Reader) -> Store | None:
    """The gallery that the backup is of, if that is still there and can be opened."""
    with suppress(DamagedGallery), ExitStack() as unless_returned:
        if not (place.exists() and place.has_table(schema.gallery)):
            return None
        _refuse_if_swapped(place, backup, then)
        live = unless_returned.enter_context(closing(Store(place.dialect.location)))
        if _are_one_gallery(then, live):
            unless_returned.pop_all()
            return live
        # A cluster that starts without its gallery makes an empty one.
        if live.state().newest:
            raise InvalidRequest(
                f"the backup is not of the gallery at {place.dialect.name}: check both, or "
                "restore it to a new place"
            )
    return None


def _refuse_if_swapped(place: Database, backup: Database, then: Reader) -> None:
    """It is asked before the place is opened, which would migrate an earlier release's backup."""
    stamp = _last_stamp(place)
    if stamp != _last_stamp(backup) and history.has_stamp(then.transaction, stamp):
        raise InvalidRequest(
            f"{place.dialect.name} is an earlier state of {backup.dialect.name}, and so may be "
            "the backup, which comes first. To put the later state there, remove the earlier"
        )


def _last_stamp(database: Database) -> str:
    with database.reading() as connection:
        return str(read_format(connection)[1].stamp)


def _are_one_gallery(then: Reader, live: Store) -> bool:
    lineage = live.state().lineage
    if lineage or then.state().lineage:
        return lineage == then.state().lineage
    # Earlier releases gave no lineage. Their galleries are told apart while a first write is known.
    with suppress(DamagedGallery), live.snapshot() as now:
        first = history.first_stamp(then.transaction)
        if first and history.first_stamp(now.transaction):
            return history.has_stamp(now.transaction, first)
    return True


def _readable_events(database: Database, after: int) -> Iterator[list[Row]]:
    number = schema.events.c.number
    query = sql.select(schema.events).order_by(number).limit(AT_ONCE)
    with suppress(DamagedGallery), database.snapshot() as reading:
        while rows := reading.execute(query.where(number > after)).all():
            yield [row._asdict() for row in rows]
            after = max(row.number for row in rows)
