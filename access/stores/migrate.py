"""Bringing a database up to the schema that this code uses."""

from importlib.resources import files

from doorkeep.access.stores.database import Database, NoStore, Transaction
from doorkeep.errors import DoorkeepError


def known_migrations() -> dict[int, str]:
    scripts = (
        file for file in files("doorkeep.migrations").iterdir() if file.name.endswith(".sql")
    )
    return dict(sorted((int(file.name[:4]), file.read_text(encoding="utf-8")) for file in scripts))


def migrate(database: Database, *, create: bool) -> None:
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
        return [version for version in migrations if version > current]

    def apply(transaction: Transaction) -> None:
        transaction.lock("schema")
        # Asked again under the lock: another worker may have got here first.
        for version in outstanding(transaction):
            database.apply_migration(transaction, version, migrations[version])

    if database.read(outstanding):
        database.write(apply, durable=True)
