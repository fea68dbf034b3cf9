"""In memory, the keys that are worth asking the store about. It never lets anybody in."""

import time

from doorkeep.access.clock import DAY
from doorkeep.access.keys import api_keys
from doorkeep.access.shared_call import SharedCall
from doorkeep.access.stores.database import Database, Transaction
from doorkeep.scheduling.waiting import blocking

# However many unknown keys arrive, the store is asked for changes once in this time.
MAX_AGE_SECONDS = 0.05

_ALL = "SELECT key_digest, status FROM applications"
_CHANGED = f"{_ALL} WHERE request_id IN (SELECT request_id FROM changes WHERE made_at >= ?)"
_COUNT_CHANGES = "SELECT count(*) FROM changes WHERE made_at >= ?"


def wait_until_known() -> None:
    """After a key has been made to work, so that no worker can turn away its next request."""
    blocking(time.sleep, MAX_AGE_SECONDS)


class KnownKeys:
    """A key that has stopped working may still be here, until the store has refused it once."""

    def __init__(self, database: Database) -> None:
        self._database = database
        # By digest. Revoked keys are left out.
        self._is_approved: dict[str, bool] = {}
        # A time, and how many changes have been seen that were made since.
        self._seen: tuple[int, int] | None = None
        self._must_reread = False
        self._refresh = SharedCall(self._read_changes, MAX_AGE_SECONDS)

    def has(self, key: str, *, approved: bool = True) -> bool:
        """By what is in memory already. Without `approved`, any status but revoked will do."""
        found = self._is_approved.get(api_keys.digest(key))
        return bool(found) if approved else found is not None

    def is_unapproved(self, key: str) -> bool:
        """Pending, denied or expired, by what is in memory already."""
        return self._is_approved.get(api_keys.digest(key)) is False

    def look_up(self, key: str, *, approved: bool = True) -> bool:
        """Like `has`, but never False for a key that the store would take."""
        if key and not self.has(key, approved=approved):
            self._refresh()
        return self.has(key, approved=approved)

    def note(self, key: str, status: str | None) -> None:
        """What the store has just said about a key. None is for one that it does not have."""
        # The answer may be older than an approval that has been read in the meantime.
        self._must_reread |= status != "approved" and self.has(key)
        self._note_digest(api_keys.digest(key), status)

    def _note_digest(self, digest: str, status: str | None) -> None:
        if status in (None, "revoked"):
            self._is_approved.pop(digest, None)
        else:
            self._is_approved[digest] = status == "approved"

    def _read_changes(self) -> None:
        self._seen = self._database.read(self._note_changes)

    def _note_changes(self, transaction: Transaction) -> tuple[int, int]:
        # Counted from a fixed time, as neither commits nor clocks keep changes in order of date.
        since = (transaction.now() // DAY - 1) * DAY
        since = min(since, self._seen[0]) if self._seen else since
        must_reread, self._must_reread = self._must_reread, False
        (count,) = transaction.execute(_COUNT_CHANGES, (since,)).fetchone()
        if must_reread or (since, count) != self._seen:
            query, values = (_CHANGED, [since]) if self._seen else (_ALL, [])
            for digest, status in transaction.execute(query, values).fetchall():
                self._note_digest(digest, status)
        return since, count
