"""Whatever the store, a backup is an SQLite file that doorkeep can also open as it is."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from doorkeep.access.stores.database import Database, StoreDamaged, Transaction
from doorkeep.access.stores.migrate import migrate
from doorkeep.access.stores.sqlite.database import SqliteDatabase

_WAIT_SECONDS = 5


@contextmanager
def new_backup(path: Path) -> Iterator[Database]:
    """An empty store to fill. It ends as one file, which can also be read on a read-only disk."""
    with _blank(path) as backup:
        yield backup
        backup.leave_write_ahead_log()


@contextmanager
def private_copy(path: Path) -> Iterator[Database]:
    """A temporary copy of a backup, in today's format. Raises `StoreDamaged` if it is not whole."""
    with (
        tempfile.TemporaryDirectory(prefix="doorkeep-") as folder,
        _blank(Path(folder, "copy")) as copy,
    ):
        expected = copy.read(_definitions)
        copy.name = str(path)
        with closing(SqliteDatabase(path, create=False, wait_seconds=_WAIT_SECONDS)) as backup:
            backup.copy_pages_to(copy)
        migrate(copy, create=False)
        if not copy.read(lambda each: _definitions(each) >= expected and _is_intact(each)):
            raise StoreDamaged(f"{path} is damaged.")
        yield copy


@contextmanager
def _blank(path: Path) -> Iterator[SqliteDatabase]:
    with closing(SqliteDatabase(path, create=True, wait_seconds=0, exclusive=True)) as database:
        migrate(database, create=True)
        yield database


def _definitions(transaction: Transaction) -> set[tuple[str, str]]:
    return set(transaction.execute("SELECT name, sql FROM sqlite_master").fetchall())


def _is_intact(transaction: Transaction) -> bool:
    transaction.execute("PRAGMA cache_size = -65536")  # the check jumps between tables and indexes
    transaction.execute("SELECT * FROM applicants").fetchall()  # fails on text that is not UTF-8
    return transaction.execute("PRAGMA integrity_check(1)").fetchall() == [("ok",)]
