"""Applications as they are stored. An application owns a key, its limits and its usage."""

import re
from itertools import starmap
from typing import get_args

import msgspec

from doorkeep.access.clock import DAY, MIDNIGHT_GRACE, day_text
from doorkeep.access.keys import api_keys
from doorkeep.access.stores.database import Transaction
from doorkeep.errors import DoorkeepError
from doorkeep.replies import Status

STATUSES: tuple[Status, ...] = get_args(Status)


class Application(msgspec.Struct, frozen=True, gc=False):
    request_id: str
    status: Status
    rpm: int
    daily: int
    tokens: int
    routes: str | None
    last_day: int | None
    created_at: int

    @property
    def route_names(self) -> list[str] | None:
        return None if self.routes is None else self.routes.split(",")

    @property
    def expires(self) -> str | None:
        return None if self.last_day is None else day_text(self.last_day)

    def status_at(self, now: int) -> Status:
        """An expiry that was recorded by a clock that ran ahead goes when it is put right."""
        if self.last_day is None or self.status not in ("approved", "expired"):
            return self.status
        grace = MIDNIGHT_GRACE if self.status == "expired" else 0
        return "expired" if self.last_day < (now + grace) // DAY else "approved"

    def describe_limits(self) -> str:
        routes = "every route" if self.routes is None else f"only {self.routes.replace(',', ', ')}"
        limits = f"{self.rpm:,} a minute, {self.daily:,} a day, {self.tokens:,} tokens a day"
        return f"{limits}, {routes}" + (f", through {self.expires}" if self.expires else "")


_COLUMNS = ", ".join(Application.__struct_fields__)
_SELECT = f"SELECT {_COLUMNS} FROM applications"
_SELECT_BY_KEY = f"{_SELECT} WHERE key_digest = ?"
_ID_PREFIX = re.compile(r"[0-9a-f]+")


def find_by_key(transaction: Transaction, key: str) -> Application | None:
    row = transaction.execute(_SELECT_BY_KEY, (api_keys.digest(key),)).fetchone()
    return Application(*row) if row else None


def find_id_by_replaced_key(transaction: Transaction, key: str) -> str | None:
    query = "SELECT request_id FROM replaced_keys WHERE key_digest = ?"
    row = transaction.execute(query, (api_keys.digest(key),)).fetchone()
    return row[0] if row else None


def find_by_id(transaction: Transaction, prefix: str) -> Application:
    """The one application whose ID starts with `prefix`."""
    prefix = prefix.strip().lower()
    if not _ID_PREFIX.fullmatch(prefix):
        # Not quoted, since a key is the likeliest thing to be pasted here by mistake.
        raise DoorkeepError(
            "An ID is made of 0-9 and a-f, as the `list` command shows it. "
            "To go by a key, give - as the ID and the key on standard input."
        )
    rows = transaction.execute(
        f"{_SELECT} WHERE request_id >= ? AND request_id < ? ORDER BY request_id LIMIT 2",
        (prefix, f"{prefix}g"),
    ).fetchall()
    if not rows:
        raise DoorkeepError(f"No application's ID starts with {prefix}. See the `list` command.")
    if len(rows) > 1:
        raise DoorkeepError(f"{prefix} fits both {rows[0][0]} and {rows[1][0]}. Give more of it.")
    return Application(*rows[0])


def find_all(transaction: Transaction, status: Status | None = None) -> list[Application]:
    """Oldest first."""
    now = transaction.now()
    # The stored status may lag behind the clock.
    other = {"approved": "expired", "expired": "approved"}
    stored = (status, other.get(status, status)) if status else ()
    where = "WHERE status IN (?, ?)" if status else ""
    rows = transaction.execute(f"{_SELECT} {where} ORDER BY created_at, request_id", stored)
    found = starmap(Application, rows.fetchall())
    return [each for each in found if status is None or status == each.status_at(now)]


def lock(transaction: Transaction, prefix: str) -> Application:
    """Like `find_by_id`, and nobody else changes the application until the transaction ends."""
    request_id = find_by_id(transaction, prefix).request_id
    transaction.lock(request_id)
    return find_by_id(transaction, request_id)


def insert(transaction: Transaction, application: Application, action: str) -> str:
    """Store a new application and return its key."""
    key, values = api_keys.new_key(), msgspec.structs.astuple(application)
    transaction.execute(
        f"INSERT INTO applications (key_digest, {_COLUMNS}) VALUES (?{', ?' * len(values)})",
        (api_keys.digest(key), *values),
    )
    detail = application.describe_limits() if application.status == "approved" else ""
    log_change(transaction, application.request_id, action, detail)
    return key


def update(
    transaction: Transaction, application: Application, action: str, detail: str = ""
) -> None:
    request_id, *values = msgspec.structs.astuple(application)
    assignments = ", ".join(f"{name} = ?" for name in Application.__struct_fields__[1:])
    transaction.execute(
        f"UPDATE applications SET {assignments} WHERE request_id = ?", (*values, request_id)
    )
    log_change(transaction, request_id, action, detail)


def replace_key(transaction: Transaction, request_id: str, action: str) -> str:
    """The new secret. The old one can do nothing from now on."""
    transaction.execute(
        "INSERT INTO replaced_keys (key_digest, request_id, expires_at) "
        "SELECT key_digest, request_id, ? FROM applications WHERE request_id = ?",
        (transaction.now(), request_id),
    )
    key = api_keys.new_key()
    set_digest(transaction, request_id, api_keys.digest(key))
    log_change(transaction, request_id, action)
    return key


def set_digest(transaction: Transaction, request_id: str, digest: str) -> None:
    transaction.execute(
        "UPDATE applications SET key_digest = ? WHERE request_id = ?", (digest, request_id)
    )


def log_change(
    transaction: Transaction, request_id: str, action: str, detail: str = "", at: int | None = None
) -> None:
    transaction.execute(
        "INSERT INTO changes (request_id, number, made_at, action, detail) "
        "SELECT ?, coalesce(max(number), 0) + 1, ?, ?, ? FROM changes WHERE request_id = ?",
        (request_id, at or transaction.now(), action, detail, request_id),
    )


def find_outdated(transaction: Transaction) -> list[str]:
    """The IDs of those whose stored status is not `status_at` this time."""
    now, select = transaction.now(), "SELECT request_id FROM applications WHERE status ="
    query = f"{select} 'approved' AND last_day < ? UNION ALL {select} 'expired' AND last_day >= ?"
    rows = transaction.execute(query, (now // DAY, (now + MIDNIGHT_GRACE) // DAY)).fetchall()
    return [request_id for (request_id,) in rows]


def record_status(transaction: Transaction, request_id: str) -> Status:
    """Store an expiry, so that no small step of the clock undoes it; or store its undoing."""
    application = lock(transaction, request_id)
    status = application.status_at(transaction.now())
    if status != application.status:
        detail = "the clock was put back to before its expiry" if status == "approved" else ""
        update(transaction, msgspec.structs.replace(application, status=status), status, detail)
    return status
