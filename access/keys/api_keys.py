"""API keys. Only their digests are ever stored."""

import base64
import hashlib
import re
import secrets


def new_key() -> str:
    return from_bytes(secrets.token_bytes(32))


def from_bytes(secret: bytes) -> str:
    return f"dk_{base64.urlsafe_b64encode(secret).decode().rstrip('=')}"


def is_well_formed(key: str) -> bool:
    return re.fullmatch(r"dk_[A-Za-z0-9_-]{43}", key) is not None


def digest(key: str) -> str:
    """A key is 256 random bits, so a fast hash is as safe as a slow one."""
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


def new_request_id() -> str:
    return secrets.token_hex(6)
