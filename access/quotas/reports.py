"""Queries for the owner's reports of usage and past changes."""

from collections.abc import Iterator, Sequence
from typing import Any

from doorkeep.access.keys import applications
from doorkeep.access.quotas import policies
from doorkeep.access.stores.database import Batch, Transaction

# What usage can be told apart by, and the column that holds it.
DIMENSIONS = {"day": "day", "key": "subject", "route": "route"}

_SUMS = "CAST(sum(requests) AS BIGINT), CAST(sum(tokens) AS BIGINT)"


def find_subject(transaction: Transaction, id: str) -> str:
    if id in (policies.ANONYMOUS, policies.TOKEN):
        return id
    return applications.find_by_id(transaction, id).request_id


def usage(
    transaction: Transaction,
    subject: str | None,
    since_day: int | None,
    by: Sequence[str],
    newest: int | None = None,
) -> Iterator[Batch]:
    """Rows of the `by` dimensions, requests and tokens.

    With `newest`, only that many: the latest days first, or else the heaviest use. Without it they
    come in the order in which they are stored, which needs no sorting.
    """
    summed = len(by) < len(DIMENSIONS)
    # For sums, one pass over the table is far quicker than following the index on days.
    column_of = {**DIMENSIONS, "day": "day + 0"} if summed else DIMENSIONS
    columns = [column_of[name] for name in by]
    stored = ", ".join(column_of[name] for name in ("key", "day", "route") if name in by)
    where, values = _where({"subject = ?": subject, "day >= ?": since_day})
    query = f"SELECT {', '.join(columns)}, {_SUMS if summed else 'requests, tokens'} FROM usage"
    query += f" {where} GROUP BY {stored}" if summed else f" {where}"
    if newest is None:
        return transaction.stream(f"{query} ORDER BY {stored}", values)
    leading = [] if "day" in by else ["sum(requests)"]
    order = ", ".join(f"{column} DESC" for column in [*leading, *columns])
    return transaction.stream(f"{query} ORDER BY {order} LIMIT {newest:d}", values)


def total_usage(transaction: Transaction, subject: str) -> tuple[int, int, int | None]:
    """Requests, tokens, and the last day of use."""
    query = f"SELECT {_SUMS}, max(day) FROM usage WHERE subject = ?"
    requests, tokens, last_day = transaction.execute(query, (subject,)).fetchone()
    return requests or 0, tokens or 0, last_day


def changes(
    transaction: Transaction, request_id: str | None, since: int | None, newest: int | None = None
) -> Iterator[Batch]:
    """Rows of time, ID, action and detail. Oldest first, or else the `newest` so many."""
    where, values = _where({"request_id = ?": request_id, "made_at >= ?": since})
    columns = ["number"] if request_id else ["made_at", "request_id", "number"]
    order = ", ".join(f"{column} {'DESC' if newest else 'ASC'}" for column in columns)
    limit = f"LIMIT {newest:d}" if newest else ""
    query = f"SELECT made_at, request_id, action, detail FROM changes {where}"
    return transaction.stream(f"{query} ORDER BY {order} {limit}", values)


def _where(conditions: dict[str, Any]) -> tuple[str, list[Any]]:
    given = {condition: value for condition, value in conditions.items() if value is not None}
    return f"WHERE {' AND '.join(given)}" if given else "", list(given.values())
