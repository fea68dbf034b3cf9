"""Moving everything from one store to another, of either kind."""

from collections.abc import Iterator
from itertools import zip_longest

from doorkeep.access.stores.database import Batch, Database, Transaction
from doorkeep.errors import DoorkeepError

# Every table, with its primary key.
TABLES = {
    "applications": "request_id",
    "applicants": "request_id",
    "replaced_keys": "key_digest",
    "key_groups": "name",
    "invitations": "code_digest",
    "idempotency_keys": "subject",
    "usage": "subject, day, route, group_name",
    "spending": "subject, day",
    "budget_alerts": "subject, unit, last_day, budget, percent",
    "holds": "subject, expires_at, number",
    "changes": "made_at, request_id, number",
    "hits": "subject, expires_at, number",
    "tallies": "subject, day, route",
    "routes": "name",
}
# A service that was only started leaves rows in the others.
_WORTH_KEEPING = ("applications", "usage", "changes")


def rows_of(transaction: Transaction, table: str) -> Iterator[Batch]:
    return transaction.stream(f"SELECT * FROM {table} ORDER BY {TABLES[table]}")


def check_empty(database: Database) -> None:
    def has_rows(transaction: Transaction) -> bool:
        queries = (f"SELECT 1 FROM {table} LIMIT 1" for table in _WORTH_KEEPING)
        return any(transaction.execute(query).fetchone() for query in queries)

    if database.read(has_rows):
        raise DoorkeepError(f"{database.name} already holds keys or usage. Name an empty store.")


def overwrite(source: Database, target: Database) -> None:
    """Replace all that `target` holds, in one transaction."""
    if not source.copy_pages_to(target):
        copy_rows(source, target)


def copy_rows(source: Database, target: Database) -> dict[str, int]:
    """Commits only when every row has been read back and found equal. Returns the row counts."""

    def copy(old: Transaction, new: Transaction) -> dict[str, int]:
        for table in TABLES:
            new.replace_rows(table, rows_of(old, table))
        return {table: _verify(old, new, table) for table in TABLES}

    return source.read(lambda old: target.write(lambda new: copy(old, new), durable=True))


def _verify(old: Transaction, new: Transaction, table: str) -> int:
    count = 0
    for written, found in zip_longest(rows_of(old, table), rows_of(new, table)):
        if written != found:
            raise DoorkeepError(f"The table {table} read back differently, so nothing was copied.")
        count += len(written)
    return count
