"""Giving an application that is sent again the key that its lost reply held.

No key is stored, so it is derived from what only the applicant has and from a salt that only the
store has. When the salt is pruned, the request no longer leads to the key.
"""

import hashlib
import hmac
import secrets

from doorkeep.access.clock import SECOND
from doorkeep.access.keys import api_keys
from doorkeep.access.stores.database import Transaction

_LIFETIME = 3600 * SECOND
_FIND = "SELECT salt FROM idempotency_keys WHERE subject = ? AND expires_at > ?"
_SAVE = """
    INSERT INTO idempotency_keys (subject, salt, expires_at) VALUES (?, ?, ?)
    ON CONFLICT (subject) DO UPDATE SET salt = excluded.salt, expires_at = excluded.expires_at"""


def earlier_key(transaction: Transaction, request: bytes) -> str | None:
    """The key that this request was given. Its repeats wait until the transaction ends."""
    transaction.lock(_subject(request))
    row = transaction.execute(_FIND, (_subject(request), transaction.now())).fetchone()
    return _derive(row[0], request) if row else None


def new_key(transaction: Transaction, request: bytes) -> str:
    salt = secrets.token_hex(32)
    transaction.execute(_SAVE, (_subject(request), salt, transaction.now() + _LIFETIME))
    return _derive(salt, request)


def _subject(request: bytes) -> str:
    return hashlib.sha256(request).hexdigest()


def _derive(salt: str, request: bytes) -> str:
    return api_keys.from_bytes(hmac.digest(salt.encode(), request, "sha256"))
