"""A gallery's store, as one object."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sql

from cluster.model.event import Account, Receipt
from cluster.model.status import Checkup
from cluster.store import codec, history, schema
from cluster.store.cipher import for_new_gallery
from cluster.store.database import Database
from cluster.store.ledger import Ledger
from cluster.store.mending import mend
from cluster.store.reader import Pair, Reader
from cluster.store.state import GalleryState, read_state, start
from cluster.store.strangers import add_tallies, read_tallies
from cluster.store.survey import OnStep, Survey
from cluster.store.upgrade.migration import migrate
from cluster.store.writer import Writer
from scheduler.strangers import StrangerTally
from workers.errors import DamagedGallery

Answer = TypeVar("Answer")


class OpenWrite:
    """One write's transaction."""

    def __init__(self, writer: Writer, receipt: Receipt) -> None:
        self.writer, self._receipt = writer, receipt
        #: What was remembered of it, in a list of one, if it has been carried out before.
        self.earlier = history.earlier_answer(writer.transaction, receipt)

    def conclude(self, remembered: Any, account: Account) -> None:
        """`remembered` is plain data, and names no one, as it outlasts an erasure."""
        history.conclude(self.writer.transaction, self.writer.state(), self._receipt, remembered)
        self.writer.events.take_turn()
        self.writer.events.append(self._receipt, account)


class Store(Reader):
    """`location` is a directory or a PostgreSQL URL. Opening it migrates an older format."""

    def __init__(self, location: str | Path, create: bool = False) -> None:
        super().__init__(database := Database(location))
        self.location, self.database = database.dialect.location, database
        try:
            if create and not database.exists():
                cipher = for_new_gallery()
                database.create(lambda connection: start(connection, GalleryState(), cipher))
            database.open()
            migrate(database)
            self.ledger = Ledger(database, self.state().lineage, self.cipher)
        except BaseException:
            database.close()
            raise

    @staticmethod
    def exists(location: str | Path) -> bool:
        with closing(Database(location)) as database:
            return database.exists()

    @contextmanager
    def snapshot(self) -> Iterator[Reader]:
        """A reader that sees one moment. Keep it short, as it holds up a purge."""
        with self._database.snapshot() as connection:
            yield Reader(self._database, connection)

    @contextmanager
    def writing(self, receipt: Receipt) -> Iterator[OpenWrite]:
        """It excludes all other writes. Once it has ended, the write may be acknowledged."""
        with self._database.writing() as connection:
            writer = Writer(self._database, connection)
            before = writer.state()
            yield (write := OpenWrite(writer, receipt))
            after = writer.state()
        if (book := writer.books.withdrawals).appended:
            self.ledger.append(book.last_before, book.appended, after.wrapped_key)
        # The first attempt at a repeated write may have died before this point.
        elif write.earlier or after.wrapped_key != before.wrapped_key:
            self.ledger.follow()
        if write.earlier or after.last_erasure != before.last_erasure:
            self.purge()

    def note(
        self, receipt: Receipt, conclude: Callable[[Reader], tuple[Answer, Account]]
    ) -> Answer:
        """Record a request that changes nothing. No other event comes between `conclude` and it."""
        with self._database.writing_lightly() as connection:
            answer, account = conclude(moment := Reader(self._database, connection))
            moment.events.append(receipt, account)
        return answer

    def remembered(self, request: str) -> list[Any] | None:
        """As `OpenWrite.earlier`, for the write with this id."""
        query = sql.select(schema.history.c.answer).where(schema.history.c.request == request)
        with self._database.writing() as connection:
            history.renew(connection, request)
            found: list[Any] | None = connection.scalar(query)
        return found

    def prune_events(self) -> None:
        """Remove those that the policy no longer keeps."""
        if self.state().policy.keep_events_days and self._prune_some_events():
            while self._prune_some_events():
                pass
            self.purge()

    def save_compared(
        self,
        after: int,
        upto: int,
        threshold: float,
        pairs: list[Pair],
        caller: str,
        strangers: Iterable[StrangerTally],
    ) -> None:
        table = schema.compared
        row = codec.encode_row(table, after, upto, json.dumps([threshold, pairs]))
        with self._database.writing() as connection:
            read_state(connection)
            connection.execute(sql.delete(table).where(table.c.after == after))
            connection.execute(sql.insert(table), row)
            Reader(self._database, connection).events.take_turn()
            add_tallies(connection, caller, strangers)

    def strangers(self) -> list[tuple[str, StrangerTally]]:
        """The recent tallies, each with its caller."""
        with self._database.reading() as connection:
            return read_tallies(connection)

    def check(self, on_step: OnStep, repair: bool = False) -> Checkup:
        """Verify every record. With `repair`, remove what is damaged, so the rest can serve."""
        survey = self._survey(on_step)
        if repaired := repair and bool(survey.damage):
            try:
                self._remove_damage(survey)
                mended = not self._survey(on_step).damage
            except DamagedGallery:
                mended = False
            if not mended:
                raise DamagedGallery(
                    "the database's own structure is damaged, and cannot be repaired in place: "
                    "restore a backup, or save the rest with `irisgrid copy --skip-damaged`"
                )
        return Checkup(survey.intact_records, (*survey.damage,), repaired, (*survey.to_review,))

    def purge(self) -> None:
        """Drop the copies of deleted rows that the database keeps beside its tables."""
        self._database.purge()

    def close(self) -> None:
        self._database.close()

    def _prune_some_events(self) -> bool:
        with self._database.writing_lightly() as connection:
            return Reader(self._database, connection).events.prune_some()

    def _remove_damage(self, survey: Survey) -> None:
        with self._database.writing() as connection:
            for statement in self._database.dialect.REINDEX:
                connection.exec_driver_sql(statement)
        with self._database.writing() as connection:
            writer = Writer(self._database, connection)
            records = [damage.record for damage in survey.damage if damage.record is not None]
            writer.discard(records, survey.damaged_people)
            for book in writer.books.of_cases + writer.books.others:
                for key in survey.books.damaged[book.table.name]:
                    book.discard(key)
            mend(writer)
            history.conclude(connection, writer.state(), history.own_receipt("repair"), None)

    def _survey(self, on_step: OnStep) -> Survey:
        with self._database.snapshot() as connection:
            survey = Survey(self._database, connection)
            for _ in survey.walk(on_step):
                pass
            survey.check_structure()
        self.purge()
        return survey
