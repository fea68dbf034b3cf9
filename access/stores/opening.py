"""Opening the store that a setting or flag names."""

import re
from contextlib import suppress
from functools import partial
from pathlib import Path

from doorkeep.access.clock import Clock, system_clock
from doorkeep.access.stores import markers
from doorkeep.access.stores.database import Database, NoStore, StoreLost
from doorkeep.access.stores.migrate import migrate
from doorkeep.access.stores.sqlite.database import SqliteDatabase
from doorkeep.config.secrets import is_reference, read_secret
from doorkeep.config.service import POSTGRES_SCHEMES, Config
from doorkeep.errors import ConfigError, DoorkeepError, needs_extra
from doorkeep.files import expand_home, make_private_folder

# Taken for a file name, such text would quietly start an empty store and show its password.
_MEANT_FOR_A_SERVER = re.compile(r"(?i)://|\b(postgres(ql)?|sqlite3?):|\b(dbname|password)\s*=")


def open_service_store(config: Config, clock: Clock, *, create: bool) -> Database:
    instance, limits = Path(config.instance), config.limits
    with suppress(DoorkeepError):  # for its marker, and a store elsewhere works without that
        make_private_folder(instance)
    wait_seconds = min(limits.store_wait_ms, limits.timeout_ms) / 1000
    return open_instance_store(
        config.access.database, instance, create=create, wait_seconds=wait_seconds, clock=clock
    )


def open_instance_store(
    location: str,
    instance: Path,
    *,
    create: bool,
    wait_seconds: float,
    clock: Clock = system_clock,
    exclusive: bool = False,
    upgrade: bool = True,
) -> Database:
    """Like `open_store`, but `create` holds only where the instance has never had a store.

    An empty store in place of a lost one would answer every key with 401, and look healthy.
    """
    attempt = partial(
        open_store,
        location,
        instance,
        wait_seconds=wait_seconds,
        clock=clock,
        exclusive=exclusive,
        upgrade=upgrade,
    )
    try:
        database = attempt(create=False)
    except NoStore as missing:
        has_had_one = missing.has_leftovers or markers.is_marked(instance, missing.name)
        if not (create or has_had_one):
            raise
        try:
            # Another worker may just have made the store, and what looks like its leftovers.
            database = attempt(create=not has_had_one)
        except NoStore as error:
            raise StoreLost(missing.name) from error
    markers.mark(instance, database.name)
    return database


def open_store(
    location: str,
    instance: Path,
    *,
    create: bool,
    wait_seconds: float,
    clock: Clock = system_clock,
    exclusive: bool = False,
    upgrade: bool = True,
) -> Database:
    """A migrated database. `location` is a path, a URL, or a secret reference to either.

    `exclusive` raises `StoreInUse` if anyone else has the store open, and keeps others out.
    Without `upgrade`, a store of an earlier format raises `StoreOutdated`.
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
        migrate(database, create=create, upgrade=upgrade)
        database.prepare()
    except BaseException:
        database.close()
        raise
    return database
