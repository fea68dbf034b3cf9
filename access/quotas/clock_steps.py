"""After the clock has been put back: keeping what is dated ahead from counting when its time comes.

Nothing tells whether the clock is wrong now or was wrong before, so the usage report is left as it
is. A row of tallies with the opposite sign cancels what a key has on a later day.
"""

from functools import partial

from doorkeep.access.clock import DAY, SECOND
from doorkeep.access.quotas import ledger, policies
from doorkeep.access.quotas.daily_totals import add_tally
from doorkeep.access.stores.database import Batch, Database, Transaction

_ROWS_AT_ONCE = 200
_BOTH_TABLES = """(
    SELECT subject, day, route, requests, tokens FROM usage UNION ALL SELECT * FROM tallies
) AS totals"""
_SUBJECTS_AHEAD = f"""
    SELECT subject, day FROM {_BOTH_TABLES} WHERE day > ? GROUP BY day, subject, route
    HAVING sum(requests) <> 0 OR sum(tokens) <> 0 ORDER BY day LIMIT {_ROWS_AT_ONCE}"""
_TOTALS = f"""
    SELECT route, CAST(sum(requests) AS BIGINT), CAST(sum(tokens) AS BIGINT) FROM {_BOTH_TABLES}
    WHERE subject = ? AND day = ? GROUP BY route"""
_DELETE_EMPTY = "DELETE FROM tallies WHERE subject = ? AND day = ? AND requests = 0 AND tokens = 0"
_HITS_AHEAD = "SELECT DISTINCT subject FROM hits WHERE expires_at > ?"


def correct(database: Database, now: int) -> None:
    def search(query: str, bound: int) -> Batch:
        return database.read(lambda each: each.execute(query, (bound,)).fetchall())

    for subject, day in dict.fromkeys(search(_SUBJECTS_AHEAD, now // DAY)):
        database.write(partial(_cancel_day, subject, day))
    for (subject,) in search(_HITS_AHEAD, now + policies.LONGEST_WINDOW_SECONDS * SECOND):
        # Reading a window moves it back to the present.
        database.write(partial(ledger.read_states, quotas=[policies.window_of(subject)]))


def _cancel_day(subject: str, day: int, transaction: Transaction) -> None:
    transaction.lock(subject)
    today = transaction.now() // DAY
    if day <= today:  # midnight came after the search
        return
    for route, requests, tokens in transaction.execute(_TOTALS, (subject, day)).fetchall():
        add_tally(transaction, subject, day, route, -requests, -tokens)
        if day == today + 1:  # it has been counting for today, and goes on doing so
            add_tally(transaction, subject, today, route, requests, tokens)
    transaction.execute(_DELETE_EMPTY, (subject, day))
