"""Backups. Whatever the store, a backup is an SQLite file that doorkeep can also open as it is."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from doorkeep.access.backup import checksum, transfer
from doorkeep.access.backup.reconcile import Reconciliation, reconcile
from doorkeep.access.stores.database import Database, StoreUnavailable, Transaction
from doorkeep.access.stores.migrate import migrate
from doorkeep.access.stores.sqlite.connection import is_damage
from doorkeep.access.stores.sqlite.database import SqliteDatabase
from doorkeep.errors import DoorkeepError
from doorkeep.files import written_atomically
from doorkeep.scheduling.waiting import in_thread

_WAIT_SECONDS = 5


def back_up(database: Database, path: Path, *, overwrite: bool) -> None:
    if isinstance(database, SqliteDatabase):
        own = database.path.resolve()
        if str(path.resolve()) in (str(own), f"{own}-wal", f"{own}-shm"):
            raise DoorkeepError(f"{path} is the database itself. Choose another name.")
    with written_atomically(path, overwrite=overwrite, mode=0o600) as draft:
        check = in_thread(_check_pages, database)
        with _blank(draft) as copy:
            transfer.overwrite(database, copy)
            copy.leave_write_ahead_log()
        checksum.append(draft)
        check.result()


def _check_pages(database: Database) -> None:
    """Pages are copied unread, and damaged ones must not take the place of a good backup."""
    if isinstance(database, SqliteDatabase) and not database.read(_has_sound_pages):
        raise DoorkeepError(f"{database.name} is damaged. Restore an earlier backup.")


def _has_sound_pages(transaction: Transaction) -> bool:
    return transaction.execute("PRAGMA quick_check(1)").fetchall() == [("ok",)]


@contextmanager
def checked_copy(path: Path) -> Iterator[SqliteDatabase]:
    """A private copy of a backup in today's format, or an error if it is damaged or foreign."""
    if not (path.is_file() and os.access(path, os.R_OK)):
        raise DoorkeepError(f"There is no file to read at {path}. Name one that `backup` wrote.")
    if checksum.is_broken(path):
        raise _unusable(path)
    with (
        tempfile.TemporaryDirectory(prefix="doorkeep-") as folder,
        _blank(Path(folder, "copy")) as copy,
    ):
        expected = copy.read(_definitions)
        copy.name = str(path)
        try:
            with closing(SqliteDatabase(path, create=False, wait_seconds=_WAIT_SECONDS)) as backup:
                backup.copy_pages_to(copy)
            migrate(copy, create=False)
            sound = copy.read(lambda each: _definitions(each) >= expected and _is_sound(each))
        except StoreUnavailable as error:
            # Any other failure, such as a full disk, is not the file's fault.
            if not is_damage(error):
                raise
            raise _unusable(path) from error
        if not sound:
            raise _unusable(path)
        yield copy


def restore(copy: SqliteDatabase, database: Database) -> Reconciliation:
    """`database` has to be open `exclusive`. It changes in one transaction, at the very end."""
    outcome = database.read(lambda current: copy.write(lambda old: reconcile(old, current)))
    if outcome.erased:
        copy.scrub("applicants")
    transfer.overwrite(copy, database)
    return outcome


@contextmanager
def _blank(path: Path) -> Iterator[SqliteDatabase]:
    with closing(SqliteDatabase(path, create=True, wait_seconds=0, exclusive=True)) as database:
        migrate(database, create=True)
        yield database


def _definitions(transaction: Transaction) -> set[tuple[str, str]]:
    return set(transaction.execute("SELECT name, sql FROM sqlite_master").fetchall())


def _is_sound(transaction: Transaction) -> bool:
    transaction.execute("PRAGMA cache_size = -65536")  # the check jumps between tables and indexes
    transaction.execute("SELECT * FROM applicants").fetchall()  # fails on text that is not UTF-8
    return transaction.execute("PRAGMA integrity_check(1)").fetchall() == [("ok",)]


def _unusable(path: Path) -> DoorkeepError:
    return DoorkeepError(
        f"{path} is damaged or is no backup. Nothing was changed. Try another backup."
    )
