"""Rolling windows: the hits that a subject has in one, and storing more."""

from collections.abc import Iterable, Sequence

from doorkeep.access.clock import SECOND
from doorkeep.access.quotas.states import Quota, QuotaState, hit_expiry
from doorkeep.access.stores.database import Rows, Transaction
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


def ask_ends(transaction: Transaction, subjects: Sequence[str], now: int) -> Rows:
    """Each subject, with the expiry and number of its first live hit and of its last."""
    return transaction.execute(for_rows(_WINDOWS, len(subjects)), [now, now, *subjects])


def window(
    transaction: Transaction, quota: Quota, now: int, ends: tuple[str, int | None, int, int, int]
) -> tuple[int, int, int]:
    """Its hits, the number of the last, and when it gains room. `ends` is a row of `ask_ends`."""
    subject, frees_at, first_number, last_expiry, last_number = ends
    limit = quota.per_window
    if limit is None or frees_at is None:
        return 0, last_number or 0, now
    stepped_back = last_expiry - quota.window_seconds * SECOND - now
    if stepped_back > 0:
        # As if no time had passed: nothing is granted, and nobody waits for the clock to catch up.
        transaction.execute(_MOVE_HITS, (stepped_back, subject))
        moved = ask_ends(transaction, [subject], now).fetchone()
        return window(transaction, quota, now, moved)
    used = last_number - first_number + 1
    if used > limit:  # the limit was lowered
        # Another host's pruning takes no lock, and may just have removed what we saw.
        blocking = transaction.execute(_LIVE_HIT, (subject, now, last_number - limit + 1))
        (frees_at,) = blocking.fetchone() or (frees_at,)
    return used, last_number, frees_at


def store(transaction: Transaction, changes: Iterable[tuple[QuotaState, QuotaState]]) -> None:
    """The hits between each pair of states."""
    hits = []
    for before, after in changes:
        first, last = before.last_hit_number + 1, after.last_hit_number
        if last >= first and before.quota.per_window is not None:
            # Hits of one instant expire together, so the first and last numbers tell all.
            subject, expiry = before.quota.subject, hit_expiry(before)
            hits.append((subject, expiry, first))
            if last > first:
                hits.append((subject, expiry, last))
    insert_rows(transaction, _ADD_HITS, hits)
