"""Opening the store that a setting or flag names."""

import re
from pathlib import Path

from doorkeep.access.clock import Clock, system_clock
from doorkeep.access.stores.database import Database
from doorkeep.access.stores.migrate import migrate
from doorkeep.access.stores.sqlite.database import SqliteDatabase
from doorkeep.config.secrets import is_reference, read_secret
from doorkeep.config.service import POSTGRES_SCHEMES
from doorkeep.errors import ConfigError, needs_extra
from doorkeep.files import expand_home

# Taken for a file name, such text would quietly start an empty store and show its password.
_MEANT_FOR_A_SERVER = re.compile(r"(?i)://|\b(postgres(ql)?|sqlite3?):|\b(dbname|password)\s*=")


def open_store(
    location: str,
    instance: Path,
    *,
    create: bool,
    wait_seconds: float,
    clock: Clock = system_clock,
    exclusive: bool = False,
) -> Database:
    """A migrated database. `location` is a path, a URL, or a secret reference to either.

    `exclusive` raises `StoreInUse` if anyone else has the store open, and keeps others out.
    """
    if is_reference(location):
        location = read_secret(location, instance, "access.database")
    database: Database
    if location.startswith(POSTGRES_SCHEMES):
        with needs_extra("postgres", "A PostgreSQL store"):
            from doorkeep.access.stores.postgres.database import PostgresDatabase
        # Hosts' clocks disagree, so the server's own takes the place of the system's.
        own_clock = None if clock is system_clock else clock
        database = PostgresDatabase(
            location, wait_seconds=wait_seconds, clock=own_clock, exclusive=exclusive
        )
    elif _MEANT_FOR_A_SERVER.search(location):
        raise ConfigError(
            "The database must be an SQLite file's path, or a URL such as "
            "postgresql://user:password@host/name. Check access.database and --db."
        )
    else:
        path = instance / expand_home(location)
        database = SqliteDatabase(
            path, create=create, wait_seconds=wait_seconds, clock=clock, exclusive=exclusive
        )
    try:
        migrate(database, create=create)
        database.prepare()
    except BaseException:
        database.close()
        raise
    return database
