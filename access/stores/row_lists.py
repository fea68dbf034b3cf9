"""One statement for many rows. On a remote store, a statement costs far more than a row does."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from doorkeep.access.stores.database import Transaction

# Each length is a statement of its own, which a back end prepares and keeps.
MAX_PREPARED_STATEMENTS = 1024


@lru_cache(maxsize=MAX_PREPARED_STATEMENTS)
def for_rows(sql: str, count: int, width: int = 1) -> str:
    """`sql` with placeholders for `count` rows in place of `{rows}`, or values of `{list}`."""
    row = f"({', '.join('?' * width)})"
    return sql.format(rows=", ".join([row] * count), list=", ".join("?" * count))


def insert_rows(transaction: Transaction, sql: str, rows: Sequence[Sequence[Any]]) -> None:
    if rows:
        values = [value for row in rows for value in row]
        transaction.execute(for_rows(sql, len(rows), len(rows[0])), values)
