"""Codes that approve whoever applies with one into a group. Only their digests are stored."""

import secrets
import textwrap
import unicodedata
from itertools import starmap

from msgspec import Struct

from doorkeep.access.clock import DAY, day_text
from doorkeep.access.keys import api_keys, groups
from doorkeep.access.keys.applications import log_change
from doorkeep.access.keys.groups import Group
from doorkeep.access.stores.database import Transaction
from doorkeep.errors import DoorkeepError, RequestError
from doorkeep.layout import counted

# Crockford's base 32, which can be copied from a slide. 16 of them are 80 random bits.
_ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_LENGTH = 16
_LOOKALIKES = str.maketrans("OIL", "011")


class Invitation(Struct, frozen=True):
    code_digest: str
    group_name: str
    max_uses: int
    uses: int
    last_day: int | None
    created_at: int
    ended_at: int | None

    @property
    def expires(self) -> str | None:
        return None if self.last_day is None else day_text(self.last_day)

    def describe(self) -> str:
        places = counted(self.max_uses, "place")
        places = f"{self.max_uses - self.uses:,} of {places} left" if self.uses else places
        return places + (f", through {self.expires}" if self.expires else "")


_FIELDS = Invitation.__struct_fields__
_SELECT = f"SELECT {', '.join(f'i.{name}' for name in _FIELDS)} FROM invitations AS i"
_SELECT_OPEN = f"""
    {_SELECT} JOIN key_groups AS g ON g.name = i.group_name
    WHERE ended_at IS NULL AND uses < max_uses
    AND (i.last_day IS NULL OR i.last_day >= ?) AND (g.last_day IS NULL OR g.last_day >= ?)
    ORDER BY i.created_at"""


def digest(code: str) -> str:
    """The same however a person spaces, dashes or capitalises the code."""
    characters = filter(str.isalnum, unicodedata.normalize("NFKC", code).upper())
    return api_keys.digest("".join(characters).translate(_LOOKALIKES))


def create(
    transaction: Transaction, group_name: str, uses: int, last_day: int | None
) -> tuple[Invitation, str]:
    """The stored invitation and its code."""
    group, now = groups.lock(transaction, group_name), transaction.now()
    if _has_passed(last_day, now):
        raise DoorkeepError("That day has passed. Give a later --expires DATE, or leave it out.")
    if _has_passed(group.last_day, now):
        raise DoorkeepError(
            f"The group's last day, {group.expires}, has passed. "
            f"Give it a later one with `group set {group.name} --expires DATE`."
        )
    code = "-".join(textwrap.wrap("".join(secrets.choice(_ALPHABET) for _ in range(_LENGTH)), 4))
    row = digest(code), group.name, uses, 0, last_day, now, None
    transaction.execute(
        f"INSERT INTO invitations ({', '.join(_FIELDS)}) VALUES (?, ?, ?, ?, ?, ?, ?)", row
    )
    invitation = Invitation(*row)
    log_change(transaction, groups.subject(group.name), "code made", invitation.describe())
    return invitation, code


def end_all(transaction: Transaction, group_name: str) -> int:
    """How many codes there were to end. The caller holds the group's lock."""
    query = (
        "UPDATE invitations SET ended_at = ? WHERE group_name = ? AND ended_at IS NULL RETURNING 1"
    )
    if ended := len(transaction.execute(query, (transaction.now(), group_name)).fetchall()):
        log_change(transaction, groups.subject(group_name), "codes ended", counted(ended, "code"))
    return ended


def find_open(transaction: Transaction) -> list[Invitation]:
    """Those that would let someone in, oldest first."""
    today = transaction.now() // DAY
    return [*starmap(Invitation, transaction.execute(_SELECT_OPEN, (today, today)).fetchall())]


def redeem(transaction: Transaction, code: str) -> Group:
    """Take one of the code's places. The group stays locked until the transaction ends."""
    transaction.lock(groups.subject(_find(transaction, code).group_name))
    # Read again under the lock: someone else may have taken the last place.
    invitation, now = _find(transaction, code), transaction.now()
    group = groups.find(transaction, invitation.group_name)
    if (
        group is None
        or invitation.ended_at is not None
        or _has_passed(invitation.last_day, now)
        or _has_passed(group.last_day, now)
    ):
        raise RequestError("invite_expired", "this invitation has ended; ask the owner for another")
    if invitation.uses >= invitation.max_uses:
        message = "every place on this invitation is taken; ask the owner for another"
        raise RequestError("invite_used_up", message)
    transaction.execute(
        "UPDATE invitations SET uses = uses + 1 WHERE code_digest = ?", (invitation.code_digest,)
    )
    return group


def _find(transaction: Transaction, code: str) -> Invitation:
    row = transaction.execute(f"{_SELECT} WHERE code_digest = ?", (digest(code),)).fetchone()
    if row is None:
        raise RequestError("invite_invalid", "there is no such invitation; check the code")
    return Invitation(*row)


def _has_passed(last_day: int | None, now: int) -> bool:
    return last_day is not None and last_day < now // DAY
