"""Applications as they are stored. An application owns a key, its limits and its usage."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import starmap
from operator import attrgetter
from typing import get_args

import msgspec

from doorkeep.access.clock import DAY, MIDNIGHT_GRACE, NEVER
from doorkeep.access.keys import api_keys
from doorkeep.access.keys.limits import LIMIT_NAMES, KeyLimits, limit_in_force
from doorkeep.access.stores.database import Database, Transaction
from doorkeep.access.stores.row_lists import for_rows, insert_rows
from doorkeep.errors import DoorkeepError
from doorkeep.money import Period
from doorkeep.replies import Status

STATUSES: tuple[Status, ...] = get_args(Status)


class Application(KeyLimits, frozen=True, gc=False):
    """Its limits are those in force: a member's are its group's, but for its `own_limits`."""

    request_id: str
    status: Status
    created_at: int
    group_name: str | None = None
    # The names of the limits that the owner set for this key, joined by commas.
    own_limits: str = ""
    # Read from the group, in the statement that finds the key.
    shared_tokens: int | None = None
    shared_budget: int | None = None
    shared_period: Period | None = None

    @property
    def own_names(self) -> set[str]:
        return {*filter(None, self.own_limits.split(","))}

    def status_at(self, now: int) -> Status:
        """An expiry that was recorded by a clock that ran ahead goes when it is put right."""
        if self.status not in ("approved", "expired"):
            return self.status
        if self.last_day is None:  # also where its group's expiry has been lifted
            return "approved"
        grace = MIDNIGHT_GRACE if self.status == "expired" else 0
        return "expired" if self.last_day < (now + grace) // DAY else "approved"

    def describe_limits(self, currency: str = "") -> str:
        group = f", in the group {self.group_name}" if self.group_name else ""
        return super().describe_limits(currency) + group


def _column(field: str) -> str:
    if field in LIMIT_NAMES:
        return limit_in_force(field)
    return f"a.{field}" if field in _STORED else f"g.{field}"


_STORED = [name for name in Application.__struct_fields__ if not name.startswith("shared_")]
_stored_values = attrgetter(*_STORED)
_COLUMNS = ", ".join(map(_column, Application.__struct_fields__))
_WITH_GROUPS = "applications AS a LEFT JOIN key_groups AS g ON g.name = a.group_name"
_SELECT = f"SELECT {_COLUMNS} FROM {_WITH_GROUPS}"
_SELECT_BY_KEYS = (
    f"SELECT key_digest, {_COLUMNS} FROM {_WITH_GROUPS} WHERE key_digest IN ({{list}})"
)
_SELECT_BY_IDS = f"{_SELECT} WHERE request_id IN ({{list}})"
_INSERT = f"INSERT INTO applications (key_digest, {', '.join(_STORED)}) VALUES {{rows}}"
_LOG_FIRST = "INSERT INTO changes (request_id, number, made_at, action, detail) VALUES {rows}"
_UPDATE = f"UPDATE applications SET {' = ?, '.join(_STORED)} = ? WHERE request_id = ?"
# Keys with a last day of their own, then those with their group's: both follow an index.
_OUTDATED = " UNION ALL ".join(
    f"SELECT request_id FROM {source} AND status = '{status}' AND {last_day} {comparison} ?"
    for source, last_day in (
        ("applications WHERE (group_name IS NULL OR own_limits LIKE '%last_day%')", "last_day"),
        (
            "key_groups AS g CROSS JOIN applications "
            "WHERE group_name = g.name AND own_limits NOT LIKE '%last_day%'",
            f"coalesce(g.last_day, {NEVER})",
        ),
    )
    for status, comparison in (("approved", "<"), ("expired", ">="))
)
_NO_LONGER_EXPIRED = "its group got a later last day, or the clock was put back"
# Admissions wait for a transaction that records so many expiries.
_IDS_AT_ONCE = 100
_ID_PREFIX = re.compile(r"[0-9a-f]+")


def find_by_key(transaction: Transaction, key: str) -> Application | None:
    return find_by_keys(transaction, [key]).get(key)


def find_by_keys(transaction: Transaction, keys: Iterable[str]) -> dict[str, Application]:
    """A key that is no application's is left out."""
    by_digest = {api_keys.digest(key): key for key in keys}
    if not by_digest:
        return {}
    rows = transaction.execute(for_rows(_SELECT_BY_KEYS, len(by_digest)), [*by_digest])
    return {by_digest[row[0]]: Application(*row[1:]) for row in rows.fetchall()}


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
    first, *others = starmap(Application, rows)
    if others:
        raise DoorkeepError(
            f"{prefix} fits both {first.request_id} and {others[0].request_id}. Give more of it."
        )
    return first


def find_all(
    transaction: Transaction, status: Status | None = None, group_name: str | None = None
) -> list[Application]:
    """Oldest first."""
    now = transaction.now()
    conditions: list[str] = []
    values: list[str] = []
    if status:
        # The stored status may lag behind the clock.
        other = {"approved": "expired", "expired": "approved"}
        conditions.append("status IN (?, ?)")
        values += status, other.get(status, status)
    if group_name:
        conditions.append("group_name = ?")
        values.append(group_name)
    where = f"WHERE {' AND '.join(conditions)}" if conditions else ""
    rows = transaction.execute(f"{_SELECT} {where} ORDER BY a.created_at, request_id", values)
    found = starmap(Application, rows.fetchall())
    return [each for each in found if status is None or status == each.status_at(now)]


def lock(transaction: Transaction, prefix: str) -> Application:
    """Like `find_by_id`, and nobody else changes the application until the transaction ends."""
    return lock_all(transaction, [prefix])[0]


def lock_all(transaction: Transaction, prefixes: Sequence[str]) -> list[Application]:
    """Each one once, in the order of `prefixes`."""
    whole = _find_by_whole_ids(transaction, [*filter(_ID_PREFIX.fullmatch, prefixes)])
    named = (whole.get(each) or find_by_id(transaction, each) for each in prefixes)
    ids = [*dict.fromkeys(each.request_id for each in named)]
    transaction.lock(*ids)
    found = _find_by_whole_ids(transaction, ids)
    return [found[each] for each in ids]


def _find_by_whole_ids(transaction: Transaction, ids: Sequence[str]) -> dict[str, Application]:
    rows = []
    for some in _in_parts(ids):
        rows += transaction.execute(for_rows(_SELECT_BY_IDS, len(some)), some).fetchall()
    return {each.request_id: each for each in starmap(Application, rows)}


def _in_parts(ids: Sequence[str]) -> Iterator[Sequence[str]]:
    return (ids[start : start + _IDS_AT_ONCE] for start in range(0, len(ids), _IDS_AT_ONCE))


def insert(transaction: Transaction, application: Application, key: str, action: str) -> None:
    insert_alike(transaction, application, {application.request_id: key}, action)


def insert_alike(
    transaction: Transaction, template: Application, keys_by_id: Mapping[str, str], action: str
) -> None:
    """New applications that differ from `template` in their ID alone."""
    rows = [
        (api_keys.digest(key), *_stored_values(msgspec.structs.replace(template, request_id=id)))
        for id, key in keys_by_id.items()
    ]
    insert_rows(transaction, _INSERT, rows)
    now = transaction.now()
    detail = template.describe_limits() if template.status == "approved" else ""
    insert_rows(transaction, _LOG_FIRST, [(id, 1, now, action, detail) for id in keys_by_id])


def update(
    transaction: Transaction, application: Application, action: str, detail: str = ""
) -> None:
    transaction.execute(_UPDATE, (*_stored_values(application), application.request_id))
    log_change(transaction, application.request_id, action, detail)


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


def record_outdated(database: Database) -> None:
    for ids in _in_parts(database.read(_find_outdated)):
        database.write(partial(record_statuses, ids=ids))


def _find_outdated(transaction: Transaction) -> list[str]:
    """The IDs of those whose stored status is not `status_at` this time."""
    now = transaction.now()
    bounds = now // DAY, (now + MIDNIGHT_GRACE) // DAY
    rows = transaction.execute(_OUTDATED, bounds * 2).fetchall()
    return [request_id for (request_id,) in rows]


def record_statuses(transaction: Transaction, ids: Sequence[str]) -> None:
    """Store an expiry, so that no small step of the clock undoes it; or store its undoing."""
    for application in lock_all(transaction, ids):
        status = application.status_at(transaction.now())
        if status != application.status:
            detail = _NO_LONGER_EXPIRED if status == "approved" else ""
            update(transaction, msgspec.structs.replace(application, status=status), status, detail)
