"""A gallery's store, as one object."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sql

from cluster.model.records import Damage, Receipt
from cluster.store import audit, codec, copying, history, migration, schema
from cluster.store.audit import EntriesPage
from cluster.store.cipher import PLAIN, for_new_gallery
from cluster.store.database import Database
from cluster.store.reader import Pair, Reader
from cluster.store.state import GalleryState, read_state, start
from cluster.store.survey import OnStep, Survey
from cluster.store.tokens import Tokens
from cluster.store.writer import Writer
from workers.errors import DamagedGallery, InvalidRequest

#: Makes a write's changes, and returns its answer and the subjects for the audit record.
Change = Callable[[Writer], tuple[list[Any], Iterable[str]]]


class Store(Reader):
    """`location` is a directory or a PostgreSQL URL. Opening it migrates an older format."""

    def __init__(self, location: str | Path, create: bool = False) -> None:
        super().__init__(database := Database(location))
        self.location, self.tokens = database.dialect.location, Tokens(database)
        try:
            if create and not database.exists():
                cipher = for_new_gallery()
                database.create(lambda connection: start(connection, GalleryState(), cipher))
            database.open()
            migration.migrate(database)
        except BaseException:
            database.close()
            raise

    @staticmethod
    def exists(location: str | Path) -> bool:
        with closing(Database(location)) as database:
            return database.exists()

    @staticmethod
    def copy(
        source: str | Path,
        target: str | Path,
        on_step: OnStep = lambda *_: None,
        skip_damaged: bool = False,
        decrypt: bool = False,
    ) -> tuple[int, list[Damage]]:
        """Copy one moment of `source`, which may be in use, verifying every record.

        The target must not exist, and appears whole or not at all. Return the number of templates
        copied, and the damage that was left out. While a key is set, the copy is encrypted, unless
        `decrypt` says otherwise.
        """
        with closing(Database(source)) as database:
            database.open()
            cipher = PLAIN if decrypt else database.cipher or for_new_gallery()
            try:
                if migration.is_format_1(database) and not skip_damaged:
                    if cipher:
                        raise InvalidRequest(
                            "a gallery of release 0.1.0 cannot be encrypted as it is: back it up "
                            "with `copy --decrypt`, upgrade it with `status`, and copy it again"
                        )
                    return copying.copy_format_1(database, Database(target), on_step), []
                migration.migrate(database)
                return copying.copy(database, Database(target), cipher, skip_damaged, on_step)
            finally:
                database.purge()

    @contextmanager
    def snapshot(self) -> Iterator[Reader]:
        """A reader that sees one moment. Keep it short, as it holds up a purge."""
        with self._database.snapshot() as connection:
            yield Reader(self._database, connection)

    def write(self, receipt: Receipt, change: Change) -> tuple[Any, ...]:
        """Carry out a write with its audit entry, or give its answer if that was done before."""
        with self._database.writing() as connection:
            writer = Writer(self._database, connection)
            before, answer = writer.after, history.earlier_answer(connection, receipt)
            if not (repeated := answer is not None):
                answer, subjects = change(writer)
                history.conclude(connection, writer.after, receipt, answer)
                audit.record(connection, receipt, subjects)
        # The first attempt at a repeated write may have died before this point.
        if repeated or writer.after.last_erasure != before.last_erasure:
            self.purge()
        return tuple(answer)

    def answer_to(self, request: str) -> Any:
        """None unless the write with this id has been carried out, and is durable."""
        query = sql.select(schema.history.c.answer).where(schema.history.c.request == request)
        with self._database.writing() as connection:
            history.renew(connection, request)
            return connection.scalar(query)

    def rekey(self, receipt: Receipt) -> None:
        """Keep the gallery's own key under the first of the owner's keys from now on."""

        def rewrap(writer: Writer) -> tuple[list[Any], list[str]]:
            writer.rewrap_key()
            return [], []

        if not self.cipher:
            raise InvalidRequest("this gallery is not encrypted; `copy` makes one that is")
        self.write(receipt, rewrap)

    def note(self, receipt: Receipt, subjects: Iterable[str]) -> None:
        """Add an audit entry for a request that changes nothing."""
        with self._database.writing_lightly() as connection:
            audit.record(connection, receipt, subjects)

    def audit(self, since: datetime | None = None) -> Iterator[audit.AuditEntry]:
        """The entries in order of time."""
        for page in audit.read(self._database, since.timestamp() if since else 0, None):
            yield from page.entries

    def audit_page(self, start: float, subject: str | None) -> EntriesPage:
        """The next entries from a time on, or those that name a subject. Only the last is empty."""
        pages = audit.read(self._database, start, subject)
        return next(page for page in pages if page.entries or page.next is None)

    def save_compared(self, after: int, upto: int, threshold: float, pairs: list[Pair]) -> None:
        table = schema.compared
        row = codec.encode_row(table, after, upto, json.dumps([threshold, pairs]))
        with self._database.writing() as connection:
            read_state(connection)
            connection.execute(sql.delete(table).where(table.c.after == after))
            connection.execute(sql.insert(table), row)

    def check(self, on_step: OnStep) -> tuple[int, list[Damage]]:
        """Verify every record. Return how many are intact, and what is damaged."""
        survey = self._survey(on_step)
        return survey.intact_records, survey.damage

    def repair(self, receipt: Receipt, on_step: OnStep) -> tuple[int, list[Damage]]:
        """As `check`, and then remove what is damaged, so that the rest can be searched."""
        survey = self._survey(on_step)

        def remove(writer: Writer) -> tuple[list[Any], list[str]]:
            records = [damage.record for damage in survey.damage if damage.record is not None]
            writer.discard(records, survey.damaged_people)
            writer.cases.discard(survey.cases.damaged_cases)
            writer.discard_marks(survey.cases.damaged_marks)
            writer.recount()
            return [], [damage.subject for damage in survey.damage if damage.subject]

        if survey.damage:
            try:
                with self._database.writing() as connection:
                    for statement in self._database.dialect.REINDEX:
                        connection.exec_driver_sql(statement)
                self.write(receipt, remove)
                mended = not self._survey(on_step).damage
            except DamagedGallery:
                mended = False
            if not mended:
                raise DamagedGallery(
                    "the database's own structure is damaged, and cannot be repaired in place: "
                    "restore a backup, or save the rest with `irisgrid copy --skip-damaged`"
                )
        return survey.intact_records, survey.damage

    def purge(self) -> None:
        """Drop the copies of deleted rows that the database keeps beside its tables."""
        self._database.purge()

    def close(self) -> None:
        self._database.close()

    def _survey(self, on_step: OnStep) -> Survey:
        database = self._database
        with database.snapshot() as connection:
            survey = Survey(database, connection)
            for _ in survey.walk(on_step):
                pass
            try:
                with database.attempt(connection):
                    # Damage to a table's own definition shows only when that table is used.
                    for table in schema.metadata.tables.values():
                        connection.execute(sql.select(table).limit(1)).all()
                    faults = database.dialect.structural_faults(connection)
            except codec.Corruption as mismatch:
                faults = [str(mismatch)]
        self.purge()
        survey.damage += [Damage(f"the database's structure: {fault}") for fault in faults]
        return survey
