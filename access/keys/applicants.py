"""What applicants wrote about themselves. None of it is checked, and all of it is a stranger's."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated

from msgspec import Struct
from msgspec.structs import astuple

from doorkeep.access.keys.applications import log_change
from doorkeep.access.stores.database import Transaction
from doorkeep.access.stores.row_lists import insert_rows
from doorkeep.validation import one_line

# Actions in the log. A key that was enrolled from a roster is named after a person.
FORGOTTEN, ENROLLED = "forgotten", "enrolled"
_ERASED = "(erased)"

AppName = Annotated[str, one_line(100)]
Contact = Annotated[str, one_line(254)]


class Applicant(Struct, frozen=True, gc=False):
    app_name: str
    # Empty where the owner issued a key without one, and after an erasure.
    contact: str = ""
    purpose: str = ""


def insert(transaction: Transaction, request_id: str, applicant: Applicant) -> None:
    insert_all(transaction, {request_id: applicant})


def insert_all(transaction: Transaction, by_id: Mapping[str, Applicant]) -> None:
    query = "INSERT INTO applicants (request_id, app_name, contact, purpose) VALUES {rows}"
    insert_rows(transaction, query, [(id, *astuple(each)) for id, each in by_id.items()])


def find(transaction: Transaction, request_id: str) -> Applicant:
    query = "SELECT app_name, contact, purpose FROM applicants WHERE request_id = ?"
    return Applicant(*transaction.execute(query, (request_id,)).fetchone())


def find_all(transaction: Transaction, *, purposes: bool) -> dict[str, Applicant]:
    purpose = "purpose" if purposes else "''"
    rows = transaction.execute(f"SELECT request_id, app_name, contact, {purpose} FROM applicants")
    return {id: Applicant(name, contact, purpose) for id, name, contact, purpose in rows.fetchall()}


def app_names(transaction: Transaction, subjects: Iterable[str]) -> dict[str, str]:
    """Empty for a subject that is no application. At most a batch of subjects at a time."""
    names = dict.fromkeys(subjects, "")
    marks = ", ".join("?" * len(names))
    query = f"SELECT request_id, app_name FROM applicants WHERE request_id IN ({marks})"
    return names | dict(transaction.execute(query, list(names)).fetchall())


def folded(text: str) -> str:
    """Contacts that differ only in letter case or character width are the same contact."""
    return text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).casefold()


def with_repeated_contacts(everyone: Mapping[str, Applicant]) -> set[str]:
    """The IDs of those whose contact another application gives too."""
    first_to_give: dict[str, str] = {}
    repeated: set[str] = set()
    for request_id, applicant in everyone.items():
        first = first_to_give.setdefault(folded(applicant.contact), request_id)
        if first != request_id and applicant.contact:
            repeated.update((first, request_id))
    return repeated


def with_contacts(transaction: Transaction, *contacts: str) -> list[str]:
    """The IDs of all applications that give one of these contacts."""
    if not (wanted := {folded(contact) for contact in contacts if contact}):
        return []
    rows = transaction.execute("SELECT request_id, contact FROM applicants").fetchall()
    return sorted(request_id for request_id, other in rows if folded(other) in wanted)


def has_personal_name(transaction: Transaction, request_id: str) -> bool:
    query = """
        SELECT 1 FROM changes JOIN applicants USING (request_id)
        WHERE request_id = ? AND action = ? AND app_name <> ?"""
    return transaction.execute(query, (request_id, ENROLLED, _ERASED)).fetchone() is not None


def erase(transaction: Transaction, ids: Sequence[str]) -> None:
    transaction.lock(*ids)
    for request_id in ids:
        clear_personal_data(transaction, request_id)
        log_change(transaction, request_id, FORGOTTEN)


def clear_personal_data(transaction: Transaction, request_id: str) -> None:
    """The contact, the purpose, and an app name that repeats the contact or is a person's."""
    applicant = find(transaction, request_id)
    has_contact = applicant.contact and folded(applicant.contact) in folded(applicant.app_name)
    is_personal = has_contact or has_personal_name(transaction, request_id)
    transaction.execute(
        "UPDATE applicants SET app_name = ?, contact = '', purpose = '' WHERE request_id = ?",
        (_ERASED if is_personal else applicant.app_name, request_id),
    )
