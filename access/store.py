"""Opening the store that a setting or flag names."""

from pathlib import Path

from doorkeep.access.clock import Clock, system_clock
from doorkeep.access.database import Database
from doorkeep.access.migrate import migrate
from doorkeep.access.sqlite import SqliteDatabase
from doorkeep.config.secrets import is_reference, read_secret


def open_store(
    location: str,
    instance: Path,
    *,
    create: bool,
    wait_seconds: float,
    clock: Clock = system_clock,
) -> Database:
    """A migrated database. `location` is a path, a URL, or a secret reference to either."""
    if is_reference(location):
        location = read_secret(location, instance, "access.database")
    path = instance / Path(location).expanduser()
    database = SqliteDatabase(path, create=create, wait_seconds=wait_seconds, clock=clock)
    try:
        migrate(database, create=create)
        database.use_write_ahead_log()
    except BaseException:
        database.close()
        raise
    return database
