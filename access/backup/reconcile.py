"""Bringing into a backup what must never be undone, before it replaces the current database.

Stopped keys stay stopped, replaced secrets stay invalid, erased contacts stay erased,
and no call or log entry is lost. Ended invitations stay ended, and no place on one is given twice.
Approvals, limits, groups and the set of applications are the backup's.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

from msgspec.structs import replace

from doorkeep.access.backup.transfer import TABLES, rows_of
from doorkeep.access.clock import DAY
from doorkeep.access.keys import api_keys, applicants, applications, groups
from doorkeep.access.keys.applications import Application
from doorkeep.access.quotas.daily_totals import Amounts
from doorkeep.access.stores.database import Batch, Transaction

_STOPPED = ("revoked", "denied", "expired")
_NOT_IN_BACKUP = "it is not in the restored backup"
_MERGE_INVITATION = """
    INSERT INTO invitations VALUES (?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT DO UPDATE SET uses = max(uses, excluded.uses), ended_at = coalesce(ended_at, ?)"""
_COUNTS = ", ".join(Amounts._fields)
# Whole rows, since a backup has calls in flight at their reservations, which then settle for less.
_MERGE_USAGE = f"""
    INSERT INTO usage VALUES (?, ?, ?, ?{", ?" * len(Amounts._fields)}) ON CONFLICT DO UPDATE
    SET ({_COUNTS}) = ({", ".join(f"excluded.{name}" for name in Amounts._fields)})
    WHERE excluded.requests >= requests"""
_ADD_UP_GROUPS = """
    UPDATE spending SET cost = sums.cost FROM (
        SELECT day, group_name, sum(cost) AS cost FROM usage WHERE day >= ? GROUP BY day, group_name
    ) AS sums WHERE subject = ? || group_name AND spending.day = sums.day"""
_HAS_LOG = "SELECT 1 FROM changes WHERE request_id = ? LIMIT 1"
_LOGGED = "SELECT 1 FROM changes WHERE request_id = ? AND made_at = ? AND action = ?"


class _Stored(NamedTuple):
    application: Application
    digest: str


@dataclass
class Reconciliation:
    applications: int = 0
    # By status: keys that the backup would have let work or wait again.
    kept_stopped: Counter[str] = field(default_factory=Counter)
    kept_secrets: int = 0
    erased: int = 0
    removed: int = 0
    removed_groups: int = 0


def reconcile(backup: Transaction, current: Transaction) -> Reconciliation:
    """Changes `backup`, which is a private SQLite copy."""
    outcome = Reconciliation()
    _keep_log(backup, current)
    _keep_counts(backup, current)
    _keep_all(backup, current, "replaced_keys")
    _keep_all(backup, current, "routes")
    _keep_invitations(backup, current)
    _log_groups(backup, current, outcome)
    then, now = _by_id(backup), _by_id(current)
    for request_id in sorted(then.keys() | now.keys()):
        if request_id not in then:
            _merge_newer(backup, current, now[request_id], outcome)
        elif then[request_id] != now.get(request_id):
            _merge_changed(backup, current, then[request_id], now.get(request_id), outcome)
    _keep_erasures(backup, outcome)
    outcome.applications = backup.execute("SELECT count(*) FROM applications").fetchone()[0]
    return outcome


def _by_id(transaction: Transaction) -> dict[str, _Stored]:
    query = "SELECT request_id, key_digest FROM applications"
    digests = {id: digest for rows in transaction.stream(query) for id, digest in rows}
    found = applications.find_all(transaction)
    return {each.request_id: _Stored(each, digests[each.request_id]) for each in found}


def _merge_newer(
    backup: Transaction, current: Transaction, now: _Stored, outcome: Reconciliation
) -> None:
    request_id = now.application.request_id
    if now.application.status in _STOPPED:  # or a later backup could make it work again
        query = "SELECT * FROM applications WHERE request_id = ?"
        _insert(backup, "applications", current.execute(query, (request_id,)).fetchone())
        applicants.insert(backup, request_id, applicants.find(current, request_id))
        if (kept := _as_it_is_now(backup, now.application)) != applications.find_by_id(
            backup, request_id
        ):
            applications.update(backup, kept, "restored", _describe(kept))
    else:
        applications.log_change(backup, request_id, "removed", _NOT_IN_BACKUP)
        outcome.removed += 1


def _merge_changed(
    backup: Transaction,
    current: Transaction,
    then: _Stored,
    now: _Stored | None,
    outcome: Reconciliation,
) -> None:
    restored, present = then.application, now and now.application
    if _is_replaced(backup, then.digest):
        # If its successor is not known either, the key waits for `reissue`.
        successor = (
            now.digest
            if now and not _is_replaced(backup, now.digest)
            else api_keys.digest(api_keys.new_key())
        )
        applications.set_digest(backup, restored.request_id, successor)
        outcome.kept_secrets += 1
    if not present:
        return
    status = present.status_at(current.now())
    if status in _STOPPED and restored.status != "revoked":
        if restored.status != status:
            outcome.kept_stopped[status] += 1
        restored = _as_it_is_now(backup, replace(present, status=status))
    applications.update(backup, restored, "restored", _describe(restored))


def _as_it_is_now(backup: Transaction, stopped: Application) -> Application:
    """The backup may lack its group, or give the group a last day that would let it work again."""
    group = groups.find(backup, stopped.group_name) if stopped.group_name else None
    if group is None:
        return replace(stopped, group_name=None)
    if stopped.status == "expired" and group.last_day != stopped.last_day:
        own = stopped.own_names | {"last_day"}
        return replace(stopped, own_limits=",".join(sorted(own)))
    return stopped


def _describe(application: Application) -> str:
    return f"{application.status}: {application.describe_limits()}"


def _log_groups(backup: Transaction, current: Transaction, outcome: Reconciliation) -> None:
    present = {group.name: group for group in groups.find_all(current)}
    for group in groups.find_all(backup):
        # A store that is new knows nothing of it, and one that deleted it has it in the log.
        is_known = current.execute(_HAS_LOG, (groups.subject(group.name),)).fetchone()
        if present.pop(group.name, None) != group and is_known:
            applications.log_change(
                backup, groups.subject(group.name), "restored", group.describe()
            )
    for name in present:
        applications.log_change(backup, groups.subject(name), "removed", _NOT_IN_BACKUP)
        outcome.removed_groups += 1


def _keep_invitations(backup: Transaction, current: Transaction) -> None:
    """One that is newer than the backup is kept too, as ended, for a later backup may hold it."""
    for rows in rows_of(current, "invitations"):
        for digest, *terms, ended_at in rows:
            backup.execute(_MERGE_INVITATION, (digest, *terms, ended_at or current.now(), ended_at))


def _is_replaced(backup: Transaction, digest: str) -> bool:
    query = "SELECT 1 FROM replaced_keys WHERE key_digest = ?"
    return backup.execute(query, (digest,)).fetchone() is not None


def _keep_erasures(backup: Transaction, outcome: Reconciliation) -> None:
    """The log, which by now has the current database's entries, says who was forgotten."""
    query = """
        SELECT request_id, contact FROM applicants
        WHERE request_id IN (SELECT request_id FROM changes WHERE action = ?)"""
    rows = backup.execute(query, (applicants.FORGOTTEN,)).fetchall()
    forgotten = {id: text for id, text in rows if text or applicants.has_personal_name(backup, id)}
    for request_id in forgotten:
        applicants.clear_personal_data(backup, request_id)
    # An application that an earlier restore had removed was out of the erasure's reach.
    missed = applicants.with_contacts(backup, *forgotten.values())
    applicants.erase(backup, missed)
    outcome.erased = len(forgotten) + len(missed)


def _keep_log(backup: Transaction, current: Transaction) -> None:
    # A day early, since clocks step back.
    latest = _latest(backup, "changes", "made_at", current.now())
    query = """
        SELECT request_id, made_at, action, detail FROM changes WHERE made_at > ? OR action = ?
        ORDER BY request_id, number"""
    for rows in current.stream(query, (latest - DAY, applicants.FORGOTTEN)):
        for request_id, made_at, action, detail in rows:
            if not backup.execute(_LOGGED, (request_id, made_at, action)).fetchone():
                applications.log_change(backup, request_id, action, detail, made_at)


def _keep_counts(backup: Transaction, current: Transaction) -> None:
    since = _latest(backup, "usage", "day", current.now() // DAY) - 1
    query = "SELECT * FROM {} WHERE day >= ?"
    for row in chain.from_iterable(current.stream(query.format("usage"), (since,))):
        backup.execute(_MERGE_USAGE, row)
    _keep_larger(backup, "tallies", current.stream(query.format("tallies"), (since,)))
    # All of it, since a reset changes the spending of any day.
    _keep_larger(backup, "spending", rows_of(current, "spending"))
    backup.execute(_ADD_UP_GROUPS, (since, groups.subject("")))
    _keep_larger(backup, "budget_alerts", rows_of(current, "budget_alerts"))
    # Hits are numbered per subject, so a subject's come from one side only.
    for (subject,) in current.execute("SELECT DISTINCT subject FROM hits").fetchall():
        backup.execute("DELETE FROM hits WHERE subject = ?", (subject,))
    _keep_all(backup, current, "hits")


def _keep_larger(backup: Transaction, table: str, batches: Iterable[Batch]) -> None:
    """Add each row, or else keep the larger value of each column."""
    columns = [row[1] for row in backup.execute(f"PRAGMA table_info({table})").fetchall()]
    counts = [name for name in columns if name not in TABLES[table].split(", ")]
    larger = ", ".join(f"{name} = max({name}, excluded.{name})" for name in counts)
    values = ", ".join("?" * len(columns))
    statement = f"INSERT INTO {table} VALUES ({values}) ON CONFLICT DO UPDATE SET {larger}"
    for row in chain.from_iterable(batches):
        backup.execute(statement, row)


def _latest(backup: Transaction, table: str, column: str, present: int) -> int:
    """Rows that are dated ahead, by a clock that was wrong, say nothing of the backup's age."""
    query = f"SELECT coalesce(max({column}), 0) FROM {table} WHERE {column} <= ?"
    return int(backup.execute(query, (present,)).fetchone()[0])


def _keep_all(backup: Transaction, current: Transaction, table: str) -> None:
    for rows in rows_of(current, table):
        for row in rows:
            _insert(backup, table, row)


def _insert(backup: Transaction, table: str, row: tuple[Any, ...]) -> None:
    backup.execute(f"INSERT OR IGNORE INTO {table} VALUES (?{', ?' * (len(row) - 1)})", row)
