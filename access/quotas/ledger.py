"""Reading and charging quotas, inside a caller's transaction.

However many quotas there are, reading them takes two statements, and so does charging them.
"""

from collections.abc import Iterable, Sequence

from doorkeep.access.clock import DAY, SECOND
from doorkeep.access.quotas.rules import Quota, QuotaState, after_charge, end_of_day, hit_expiry
from doorkeep.access.stores.database import Transaction
from doorkeep.access.stores.row_lists import for_rows, insert_rows

_OWN_HITS = "FROM hits WHERE subject = wanted.column1"
_FIRST = f"{_OWN_HITS} AND expires_at > ? ORDER BY expires_at, number LIMIT 1"
_LAST = f"{_OWN_HITS} ORDER BY expires_at DESC, number DESC LIMIT 1"
_WINDOWS = f"""
    SELECT column1, (SELECT expires_at {_FIRST}), (SELECT number {_FIRST}),
        (SELECT expires_at {_LAST}), (SELECT number {_LAST})
    FROM (VALUES {{rows}}) AS wanted"""
_LIVE_HIT = """
    SELECT expires_at FROM hits WHERE subject = ? AND expires_at > ? AND number >= ?
    ORDER BY expires_at, number LIMIT 1"""
_ADD_HITS = "INSERT INTO hits (subject, expires_at, number) VALUES {rows}"
_MOVE_HITS = "UPDATE hits SET expires_at = expires_at - ? WHERE subject = ?"


def _for_both_tables(sql: str) -> dict[bool, str]:
    return {True: sql.replace("{table}", "usage"), False: sql.replace("{table}", "tallies")}


# Tomorrow counts too, so that a clock that steps back over midnight opens no fresh day. Tallies
# hold the corrections of clock_steps.py, also for those whose usage is reported.
_DAYS = " UNION ALL ".join(
    _for_both_tables("""
        SELECT subject, requests, tokens FROM {table}
        WHERE subject IN ({list}) AND day BETWEEN ? AND ?""").values()
)
_ADD_TOTALS = {
    True: """
        INSERT INTO usage
        SELECT column1, column2, column3, '', column4, column5, 0, 0, 0, 0, 0
        FROM (VALUES {rows}) AS charged WHERE true
        ON CONFLICT (subject, day, route, group_name) DO UPDATE
        SET requests = usage.requests + excluded.requests,
            tokens = usage.tokens + excluded.tokens""",
    False: """
        INSERT INTO tallies VALUES {rows} ON CONFLICT (subject, day, route) DO UPDATE
        SET requests = tallies.requests + excluded.requests,
            tokens = tallies.tokens + excluded.tokens""",
}
_ADJUST_TOTALS = _for_both_tables("""
    UPDATE {table} SET requests = requests + ?, tokens = tokens + ?
    WHERE subject = ? AND day = ? AND route = ?""")


class Ledger:
    """Quotas that were locked and read at one instant. Charges stay in memory until `store`."""

    def __init__(self, transaction: Transaction, quotas: Iterable[Quota]) -> None:
        self.transaction = transaction
        states = read_states(transaction, [*{quota.subject: quota for quota in quotas}.values()])
        self._stored = {state.quota.subject: state for state in states}
        self._current = self._stored.copy()
        # Requests and tokens, by subject and route.
        self._totals: dict[tuple[str, str], tuple[int, int]] = {}

    def states(self, quotas: Sequence[Quota]) -> list[QuotaState]:
        return [self._current[quota.subject] for quota in quotas]

    def charge(self, states: Sequence[QuotaState], route: str, tokens: int = 0) -> list[QuotaState]:
        """One request to each of these, which must be current."""
        charged = []
        for state in states:
            subject = state.quota.subject
            self._current[subject] = after = after_charge(state, tokens)
            charged.append(after)
            requests, earlier_tokens = self._totals.get((subject, route), (0, 0))
            self._totals[subject, route] = requests + 1, earlier_tokens + tokens
        return charged

    def store(self) -> None:
        hits = []
        for subject, before in self._stored.items():
            first, last = before.last_hit_number + 1, self._current[subject].last_hit_number
            if last >= first and before.quota.per_window is not None:
                # Hits of one instant expire together, so the first and last numbers tell all.
                hits.append((subject, hit_expiry(before), first))
                if last > first:
                    hits.append((subject, hit_expiry(before), last))
        insert_rows(self.transaction, _ADD_HITS, hits)
        totals: dict[bool, list[tuple[str, int, str, int, int]]] = {True: [], False: []}
        for (subject, route), (requests, tokens) in self._totals.items():
            state = self._stored[subject]
            if _counts_days(state.quota):
                row = subject, state.now // DAY, route, requests, tokens
                totals[state.quota.reported].append(row)
        for is_reported, rows in totals.items():
            insert_rows(self.transaction, _ADD_TOTALS[is_reported], rows)


def read_states(transaction: Transaction, quotas: Sequence[Quota]) -> list[QuotaState]:
    """Lock the quotas and read them at one instant."""
    subjects = [quota.subject for quota in quotas]
    transaction.lock(*subjects)
    now = transaction.now()
    today, count = now // DAY, len(subjects)
    # Both queries are made before either is fetched, so that a remote store answers in one trip.
    days = transaction.execute(for_rows(_DAYS, count), [*subjects, today, today + 1] * 2)
    hits = transaction.execute(for_rows(_WINDOWS, count), [now, now, *subjects])
    used = dict.fromkeys(subjects, (0, 0))
    for subject, requests, tokens in days.fetchall():
        earlier_requests, earlier_tokens = used[subject]
        used[subject] = earlier_requests + requests, earlier_tokens + tokens
    ends = {row[0]: row for row in hits.fetchall()}
    day_ends_at = end_of_day(today)
    return [
        QuotaState(
            quota,
            now,
            *_window(transaction, quota, now, ends[quota.subject]),
            *used[quota.subject],
            day_ends_at,
        )
        for quota in quotas
    ]


def adjust(
    transaction: Transaction, charged: QuotaState, route: str, requests: int, tokens: int
) -> None:
    """Correct a charge, on the day on which it was made."""
    quota = charged.quota
    row = (requests, tokens, quota.subject, charged.now // DAY, route)
    transaction.execute(_ADJUST_TOTALS[quota.reported], row)


def add_tally(
    transaction: Transaction, subject: str, day: int, route: str, requests: int, tokens: int
) -> None:
    insert_rows(transaction, _ADD_TOTALS[False], [(subject, day, route, requests, tokens)])


def _counts_days(quota: Quota) -> bool:
    return quota.reported or quota.per_day is not None or quota.tokens is not None


def _window(
    transaction: Transaction, quota: Quota, now: int, ends: tuple[str, int | None, int, int, int]
) -> tuple[int, int, int]:
    """Its hits, the number of the last, and when it gains room. `ends` is a row of `_WINDOWS`."""
    subject, frees_at, first_number, last_expiry, last_number = ends
    limit = quota.per_window
    if limit is None or frees_at is None:
        return 0, last_number or 0, now
    stepped_back = last_expiry - quota.window_seconds * SECOND - now
    if stepped_back > 0:
        # As if no time had passed: nothing is granted, and nobody waits for the clock to catch up.
        transaction.execute(_MOVE_HITS, (stepped_back, subject))
        moved = transaction.execute(for_rows(_WINDOWS, 1), (now, now, subject)).fetchone()
        return _window(transaction, quota, now, moved)
    used = last_number - first_number + 1
    if used > limit:  # the limit was lowered
        # Another host's pruning takes no lock, and may just have removed what we saw.
        blocking = transaction.execute(_LIVE_HIT, (subject, now, last_number - limit + 1))
        (frees_at,) = blocking.fetchone() or (frees_at,)
    return used, last_number, frees_at
