"""What each subject has used on each day: reading it, and adding to it."""

from collections.abc import Sequence
from operator import add
from typing import Any, NamedTuple

from doorkeep.access.clock import DAY
from doorkeep.access.quotas import periods
from doorkeep.access.quotas.states import Quota, QuotaState
from doorkeep.access.stores.database import Rows, Transaction
from doorkeep.access.stores.row_lists import for_rows, insert_rows
from doorkeep.cost import FREE, Charge, Cost


class Amounts(NamedTuple):
    """The counts in a row of usage."""

    requests: int
    tokens: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    estimated_tokens: int = 0
    cost: int = 0

    @classmethod
    def charged(cls, charge: Charge, money: int, requests: int = 1) -> "Amounts":
        parts = charge.input_tokens, charge.output_tokens, charge.cached_tokens
        return cls(requests, charge.tokens, *parts, charge.tokens * charge.is_estimate, money)

    @classmethod
    def reserved(cls, cost: Cost) -> "Amounts":
        """An estimate, which stands if the call is never settled."""
        if cost is FREE:
            return _ONE_REQUEST
        return cls(1, cost.most, cost.input_tokens, cost.output_tokens, 0, cost.most, cost.money)


_ONE_REQUEST = Amounts(1)


def _adding(table: str, key: str, counts: Sequence[str]) -> str:
    sums = ", ".join(f"{name} = {table}.{name} + excluded.{name}" for name in counts)
    return f"INSERT INTO {table} VALUES {{rows}} ON CONFLICT ({key}) DO UPDATE SET {sums}"


_ADD_USAGE = _adding("usage", "subject, day, route, group_name", Amounts._fields)
_ADD_TALLIES = _adding("tallies", "subject, day, route", ("requests", "tokens"))
_ADD_SPENDING = _adding("spending", "subject, day", ("cost",))
# Tallies hold resets and the corrections of clock_steps.py, also where usage is reported.
_TODAY = " UNION ALL ".join(
    f"SELECT subject, requests, tokens FROM {table} "
    "WHERE subject IN ({list}) AND day BETWEEN ? AND ?"
    for table in ("usage", "tallies")
)
_IN_PERIOD = "WHERE subject = wanted.column1 AND day BETWEEN wanted.column2 AND wanted.column3"
_SPENT = f"""
    SELECT column1, CAST(
        coalesce((SELECT sum(cost) FROM usage {_IN_PERIOD}), 0)
        + coalesce((SELECT sum(cost - given_back) FROM spending {_IN_PERIOD}), 0) AS BIGINT)
    FROM (VALUES {{rows}}) AS wanted"""


def ask_today(transaction: Transaction, subjects: Sequence[str], now: int) -> Rows:
    """Rows of subject, requests and tokens, which `add_up` takes."""
    days = periods.counted_days("day", now // DAY)
    return transaction.execute(for_rows(_TODAY, len(subjects)), [*subjects, *days] * 2)


def add_up(subjects: Sequence[str], rows: Rows) -> dict[str, tuple[int, int]]:
    used = dict.fromkeys(subjects, (0, 0))
    for subject, requests, tokens in rows.fetchall():
        earlier_requests, earlier_tokens = used[subject]
        used[subject] = earlier_requests + requests, earlier_tokens + tokens
    return used


def ask_spent(transaction: Transaction, quotas: Sequence[Quota], now: int) -> Rows | None:
    """Rows of subject and money, for those that have a budget."""
    values: list[Any] = []
    for quota in quotas:
        if quota.budget is not None:
            values += quota.subject, *periods.counted_days(quota.period, now // DAY)
    return transaction.execute(for_rows(_SPENT, len(values) // 3, 3), values) if values else None


def add_tally(
    transaction: Transaction, subject: str, day: int, route: str, requests: int, tokens: int
) -> None:
    insert_rows(transaction, _ADD_TALLIES, [(subject, day, route, requests, tokens)])


class Additions:
    """Gathered in memory, and stored in one statement for each table."""

    def __init__(self) -> None:
        # By subject, day, route and group.
        self._sums: dict[tuple[str, int, str, str], tuple[Quota, Sequence[int]]] = {}

    def add(self, state: QuotaState, route: str, amounts: Sequence[int]) -> None:
        """`amounts` are as in `Amounts`, and count on the day of `state`."""
        quota = state.quota
        name = quota.subject, state.now // DAY, "" if quota.is_group else route, quota.group_name
        if earlier := self._sums.get(name):
            amounts = [*map(add, earlier[1], amounts)]
        self._sums[name] = quota, amounts

    def store(self, transaction: Transaction) -> None:
        usage, tallies, spending = [], [], []
        for name, (quota, amounts) in self._sums.items():
            if quota.reported:
                usage.append((*name, *amounts))
                continue
            subject, day, route, _ = name
            requests, tokens, *_, money = amounts
            if quota.is_group:
                tallies += [(subject, day, route, 0, tokens)] if tokens else []
                spending += [(subject, day, money, 0)] if money else []
            elif quota.per_day is not None or quota.tokens is not None:
                tallies.append((subject, day, route, requests, tokens))
        insert_rows(transaction, _ADD_USAGE, usage)
        insert_rows(transaction, _ADD_TALLIES, tallies)
        insert_rows(transaction, _ADD_SPENDING, spending)
