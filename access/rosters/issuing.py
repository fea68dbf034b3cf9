"""Issuing a roster's keys, all or none.

The file of keys reaches the disk before the store commits, so no key works whose secret is not in
it. If the commit then fails, the next run stores the keys that it finds there.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from doorkeep.access.keys import api_keys, applicants, applications, decisions, groups
from doorkeep.access.keys.applicants import Applicant
from doorkeep.access.keys.applications import Application
from doorkeep.access.keys.limits import LimitChanges
from doorkeep.access.rosters.key_file import KeyRow, read_key_file, write_key_file
from doorkeep.access.rosters.roster import Person, Roster, identity
from doorkeep.access.stores.database import Database, StoreUnavailable, Transaction
from doorkeep.access.stores.row_lists import for_rows
from doorkeep.config.service import Access

T = TypeVar("T")

_ROWS_AT_ONCE = 500
_LOCK = "rosters"
_IDS_BY_CONTACT = """
    SELECT contact, request_id FROM applications JOIN applicants USING (request_id)
    WHERE coalesce(group_name, '') = ? AND status <> 'pending' AND contact <> ''"""
_GROUPS_BY_DIGEST = """
    SELECT key_digest, group_name FROM applications WHERE key_digest IN ({list}) UNION ALL
    SELECT old.key_digest, group_name FROM replaced_keys AS old JOIN applications USING (request_id)
    WHERE old.key_digest IN ({list})"""


@dataclass
class Outcome:
    # What each new key is, but for its ID.
    template: Application
    issued: int = 0
    # Of those who had a key already: how many have it in the file, and the others by its ID.
    in_file: int = 0
    not_in_file: dict[str, Person] = field(default_factory=dict)
    # How many of those in the file belong to another group.
    in_other_groups: int = 0


def issue_missing(
    database: Database, settings: Access, roster: Roster, limits: LimitChanges, out: Path
) -> Outcome:
    """`limits` name the group, if there is one."""

    def work(transaction: Transaction) -> Outcome:
        transaction.lock(_LOCK)  # also keeps two runs from writing the file at once
        name = limits.get("group_name")
        group = None if name is None else groups.lock(transaction, name)
        template = decisions.new_approved(settings, transaction.now(), limits, group)
        rows = read_key_file(out)
        outcome = Outcome(template)
        missing = [*_rows_to_issue(transaction, roster.people, rows, outcome)]
        _issue(transaction, template, missing)
        if missing or not rows:
            write_key_file(out, rows, roster.wants_bom)
        return outcome

    try:
        return decisions.grant(database, work)
    except StoreUnavailable as error:
        raise StoreUnavailable(
            f"{error}\nAny keys that were added to {out} may not work yet. Keep that file, and run "
            "this command again."
        ) from error


def _rows_to_issue(
    transaction: Transaction, people: Sequence[Person], rows: list[KeyRow], outcome: Outcome
) -> Iterator[tuple[Person, KeyRow]]:
    """Adds a row to `rows` for each who has none, and counts everyone in `outcome`."""
    group_name = outcome.template.group_name
    row_by_contact = {identity(row["contact"]): row for row in rows}
    group_by_digest = _groups_by_digest(transaction, [row["api_key"] for row in rows])
    members = transaction.execute(_IDS_BY_CONTACT, (group_name or "",)).fetchall()
    id_by_contact = {identity(contact): request_id for contact, request_id in members}
    for person in people:
        row = row_by_contact.get(contact := identity(person.contact))
        # The file is asked first, since `forget` may have erased the contact from the store.
        if row and (digest := api_keys.digest(row["api_key"])) in group_by_digest:
            outcome.in_file += 1
            outcome.in_other_groups += group_by_digest[digest] != group_name
        elif contact in id_by_contact:
            outcome.not_in_file[id_by_contact[contact]] = person
        else:
            if row is None:
                rows.append(row := {"name": person.name, "contact": person.contact} | person.others)
            outcome.issued += 1
            yield person, row


def _issue(
    transaction: Transaction, template: Application, missing: Sequence[tuple[Person, KeyRow]]
) -> None:
    """Store the applications, and put each one's ID and key in its row."""
    # In order, they touch each page of the store once, and `list` shows them as the roster does.
    ids = sorted(api_keys.new_request_id() for _ in missing)
    for id, (_, row) in zip(ids, missing, strict=True):
        row.update(request_id=id, api_key=_usable_key(transaction, row.get("api_key", "")))
    for batch in _batches(missing):
        people = {row["request_id"]: Applicant(each.name, each.contact) for each, row in batch}
        keys = {row["request_id"]: row["api_key"] for _, row in batch}
        applicants.insert_all(transaction, people)
        applications.insert_alike(transaction, template, keys, applicants.ENROLLED)


def _usable_key(transaction: Transaction, key: str) -> str:
    """The one that an earlier run left in the file, unless it was replaced before a restore."""
    if api_keys.is_well_formed(key) and not applications.find_id_by_replaced_key(transaction, key):
        return key
    return api_keys.new_key()


def _groups_by_digest(transaction: Transaction, keys: Sequence[str]) -> dict[str, str | None]:
    """Of the keys that an application has or had. Not by ID, which a spreadsheet may rewrite."""
    found: dict[str, str | None] = {}
    for digests in _batches([*map(api_keys.digest, keys)]):
        query = for_rows(_GROUPS_BY_DIGEST, len(digests))
        found.update(transaction.execute(query, [*digests, *digests]).fetchall())
    return found


def _batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    return (items[start : start + _ROWS_AT_ONCE] for start in range(0, len(items), _ROWS_AT_ONCE))
