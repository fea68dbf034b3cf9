"""Queries for the owner's reports of usage and past changes."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple, replace

from doorkeep.access.keys import applications, groups
from doorkeep.access.quotas import policies
from doorkeep.access.quotas.daily_totals import Amounts
from doorkeep.access.stores.database import Batch, Transaction

# What usage can be told apart by, and the column that holds it.
DIMENSIONS = {"day": "day", "group": "group_name", "key": "subject", "route": "route"}
# The order of the table's own key.
_STORED_ORDER = ("key", "day", "route", "group")

TOTALS = Amounts._fields
_SUMS = ", ".join(f"CAST(sum({name}) AS BIGINT)" for name in TOTALS)
# A call that was refunded, or that moved on to a fallback, leaves a row of zeros.
_IS_USED = "(requests <> 0 OR tokens <> 0)"


class Selection(Struct, frozen=True, kw_only=True):
    """Which usage to report. `group` is the one that a key was in when it made its calls."""

    subject: str | None = None
    group: str | None = None
    since: int | None = None
    until: int | None = None

    def where(self) -> tuple[str, list[Any]]:
        conditions = "subject = ?", "group_name = ?", "day >= ?", "day <= ?"
        return _where(dict(zip(conditions, astuple(self), strict=True)), _IS_USED)


def add_up(amounts: Iterable[Amounts]) -> Amounts:
    return Amounts(*map(sum, zip(Amounts(0), *amounts, strict=True)))


def find_subject(transaction: Transaction, id: str) -> str:
    if id in (policies.ANONYMOUS, policies.TOKEN):
        return id
    return applications.find_by_id(transaction, id).request_id


def check_group(transaction: Transaction, name: str) -> None:
    """Raise for a group that never was. One that has been deleted still has its history."""
    query = "SELECT 1 FROM changes WHERE request_id = ? LIMIT 1"
    if not transaction.execute(query, (groups.subject(name),)).fetchone():
        groups.get(transaction, name)


def usage(
    transaction: Transaction, selection: Selection, by: Sequence[str], newest: int | None = None
) -> Iterator[Batch]:
    """Rows of the `by` dimensions and then `TOTALS`.

    With `newest`, only that many: the latest days first, or else the heaviest use. Without it they
    come in the order in which they are stored, which needs no sorting.
    """
    if newest is not None and "day" in by and "key" in by:
        selection = _latest_days(transaction, selection, by, newest)
    # Without the keys, one pass over the table is far quicker than following the index on days.
    column_of = DIMENSIONS if "key" in by else {**DIMENSIONS, "day": "day + 0"}
    columns = [column_of[name] for name in by]
    stored = ", ".join(column_of[name] for name in _STORED_ORDER if name in by)
    where, values = selection.where()
    query = f"SELECT {', '.join(columns)}, {_SUMS} FROM usage {where} GROUP BY {stored}"
    if newest is None:
        return transaction.stream(f"{query} ORDER BY {stored}", values)
    leading = [] if "day" in by else ["sum(cost)", "sum(requests)"]
    order = ", ".join(f"{column} DESC" for column in [*leading, *columns])
    return transaction.stream(f"{query} ORDER BY {order} LIMIT {newest:d}", values)


def _latest_days(
    transaction: Transaction, selection: Selection, by: Sequence[str], rows: int
) -> Selection:
    """Narrowed to the days that give so many rows, which the index on days finds quickly."""
    where, values = selection.where()
    columns = ", ".join(DIMENSIONS[name] for name in by)
    latest = f"SELECT DISTINCT {columns} FROM usage {where} ORDER BY day DESC LIMIT {rows:d}"
    query = f"SELECT min(day), max(day) FROM ({latest}) AS latest"
    since, until = transaction.execute(query, values).fetchone()
    return selection if since is None else replace(selection, since=since, until=until)


def daily_usage(
    transaction: Transaction, subject: str, since: int
) -> list[tuple[int, str, Amounts]]:
    """By day and route. Unlike `usage`, it keeps to a request's time limits."""
    query = f"SELECT day, route, {_SUMS} FROM usage WHERE subject = ? AND day >= ?"
    query += f" AND {_IS_USED} GROUP BY day, route ORDER BY day, route"
    rows = transaction.execute(query, (subject, since)).fetchall()
    return [(day, route, Amounts(*sums)) for day, route, *sums in rows]


def total_usage(transaction: Transaction, subject: str) -> tuple[Amounts, int | None]:
    """With the last day of use."""
    days = daily_usage(transaction, subject, 0)
    return add_up(totals for *_, totals in days), days[-1][0] if days else None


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


def _where(conditions: dict[str, Any], *always: str) -> tuple[str, list[Any]]:
    given = {condition: value for condition, value in conditions.items() if value is not None}
    tests = " AND ".join([*given, *always])
    return f"WHERE {tests}" if tests else "", list(given.values())
