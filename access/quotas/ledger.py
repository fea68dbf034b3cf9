"""Reading and charging quotas, inside a caller's transaction."""

from doorkeep.access.clock import DAY, SECOND
from doorkeep.access.quotas.rules import Quota, QuotaState, end_of_day, hit_expiry
from doorkeep.access.stores.database import Transaction

_LAST_HIT = """
    SELECT expires_at, number FROM hits WHERE subject = ?
    ORDER BY expires_at DESC, number DESC LIMIT 1"""
_LIVE_HIT = """
    SELECT expires_at, number FROM hits WHERE subject = ? AND expires_at > ? AND number >= ?
    ORDER BY expires_at, number LIMIT 1"""
_ADD_HIT = "INSERT INTO hits (subject, expires_at, number) VALUES (?, ?, ?)"
_MOVE_HITS = "UPDATE hits SET expires_at = expires_at - ? WHERE subject = ?"


def _for_both_tables(sql: str) -> dict[bool, str]:
    return {True: sql.format(table="usage"), False: sql.format(table="tallies")}


# Tomorrow counts too, so that a clock that steps back over midnight opens no fresh day.
_DAYS = _for_both_tables(
    "SELECT requests, tokens FROM {table} WHERE subject = ? AND day BETWEEN ? AND ?"
)
# Tallies hold the corrections of clock_steps.py, also for those whose usage is reported.
_USAGE_AND_TALLIES = f"{_DAYS[True]} UNION ALL {_DAYS[False]}"
_ADD_TOTALS = {
    True: """
        INSERT INTO usage VALUES (?, ?, ?, '', ?, ?, 0, 0, 0, 0, 0)
        ON CONFLICT (subject, day, route, group_name) DO UPDATE
        SET requests = usage.requests + excluded.requests,
            tokens = usage.tokens + excluded.tokens""",
    False: """
        INSERT INTO tallies VALUES (?, ?, ?, ?, ?) ON CONFLICT (subject, day, route) DO UPDATE
        SET requests = tallies.requests + excluded.requests,
            tokens = tallies.tokens + excluded.tokens""",
}
_ADJUST_TOTALS = _for_both_tables("""
    UPDATE {table} SET requests = requests + ?, tokens = tokens + ?
    WHERE subject = ? AND day = ? AND route = ?""")


def read_states(transaction: Transaction, quotas: list[Quota]) -> list[QuotaState]:
    """Lock the quotas and read them at one instant."""
    transaction.lock(*[quota.subject for quota in quotas])
    now = transaction.now()
    return [_read_state(transaction, quota, now) for quota in quotas]


def charge(transaction: Transaction, before: QuotaState, after: QuotaState, route: str) -> None:
    """Store the requests and tokens that lie between two states."""
    quota = before.quota
    if quota.per_window is not None:
        # Hits of one instant expire together, so the first and last numbers tell all.
        for number in {before.last_hit_number + 1, after.last_hit_number}:
            transaction.execute(_ADD_HIT, (quota.subject, hit_expiry(before), number))
    if _counts_days(quota):
        requests = after.requests_today - before.requests_today
        tokens = after.tokens_today - before.tokens_today
        row = (quota.subject, before.now // DAY, route, requests, tokens)
        transaction.execute(_ADD_TOTALS[quota.reported], row)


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
    transaction.execute(_ADD_TOTALS[False], (subject, day, route, requests, tokens))


def _counts_days(quota: Quota) -> bool:
    return quota.reported or quota.per_day is not None or quota.tokens is not None


def _read_state(transaction: Transaction, quota: Quota, now: int) -> QuotaState:
    # Every query is made before any is fetched, so that a remote store answers in one trip.
    today = now // DAY
    days, totals = (quota.subject, today, today + 1), None
    if quota.reported:
        totals = transaction.execute(_USAGE_AND_TALLIES, days + days)
    elif _counts_days(quota):
        totals = transaction.execute(_DAYS[False], days)
    window = _read_window(transaction, quota, now)
    requests = tokens = 0
    for more_requests, more_tokens in totals.fetchall() if totals else ():
        requests += more_requests
        tokens += more_tokens
    return QuotaState(quota, now, *window, requests, tokens, end_of_day(today))


def _read_window(transaction: Transaction, quota: Quota, now: int) -> tuple[int, int, int]:
    subject, limit = quota.subject, quota.per_window
    if limit is None:
        return 0, 0, now
    oldest = transaction.execute(_LIVE_HIT, (subject, now, 0))
    last_expiry, last_number = transaction.execute(_LAST_HIT, (subject,)).fetchone() or (now, 0)
    first = oldest.fetchone()
    if last_expiry <= now or first is None:
        return 0, last_number, now
    stepped_back = last_expiry - quota.window_seconds * SECOND - now
    if stepped_back > 0:
        # As if no time had passed: nothing is granted, and nobody waits for the clock to catch up.
        transaction.execute(_MOVE_HITS, (stepped_back, subject))
        return _read_window(transaction, quota, now)
    frees_at, used = first[0], last_number - first[1] + 1
    if used > limit:  # the limit was lowered
        # Another host's pruning takes no lock, and may just have removed what we saw.
        blocking = transaction.execute(
            _LIVE_HIT, (subject, now, last_number - limit + 1)
        ).fetchone()
        frees_at = (blocking or first)[0]
    return used, last_number, frees_at
