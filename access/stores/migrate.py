"""Bringing a database up to the schema that this code uses."""

import time
from importlib.resources import files

from doorkeep.access.stores.database import Database, NoStore, StoreBusy, Transaction
from doorkeep.errors import DoorkeepError

# For another process to finish the same upgrade, which may rewrite a large table.
_UPGRADE_WAIT_SECONDS = 600


class StoreOutdated(DoorkeepError):
    """The store has an earlier format, and was opened without leave to upgrade it."""


def known_migrations() -> dict[int, str]:
    scripts = (
        file for file in files("doorkeep.migrations").iterdir() if file.name.endswith(".sql")
    )
    return dict(sorted((int(file.name[:4]), file.read_text(encoding="utf-8")) for file in scripts))


def migrate(database: Database, *, create: bool, upgrade: bool = True) -> None:
    migrations = known_migrations()

    def outstanding(transaction: Transaction) -> list[int]:
        current = database.schema_version(transaction)
        if current > max(migrations):
            raise DoorkeepError(
                f"{database.name} has format {current}, and this doorkeep knows formats up to "
                f"{max(migrations)}. Upgrade doorkeep."
            )
        if current == 0 and not create:
            message = f"{database.name} holds no doorkeep data. Check what you named."
            raise NoStore(message, database.name)
        if 0 < current < max(migrations) and not upgrade:
            raise StoreOutdated(f"{database.name} has format {current}, and needs an upgrade")
        return [version for version in migrations if version > current]

    def apply(transaction: Transaction) -> None:
        transaction.lift_time_limits()
        transaction.lock("schema")
        # Asked again under the lock: another worker may have got here first.
        for version in outstanding(transaction):
            database.apply_migration(transaction, version, migrations[version])

    give_up_at = time.monotonic() + _UPGRADE_WAIT_SECONDS
    while database.read(outstanding):
        try:
            database.write(apply, durable=True)
        except StoreBusy:
            # If this worker failed, the start would, and end the one that is doing the work.
            if time.monotonic() >= give_up_at:
                raise
