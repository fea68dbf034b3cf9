"""API keys. Only their digests are ever stored."""

import hashlib
import secrets


def new_key() -> str:
    return f"dk_{secrets.token_urlsafe(32)}"


def digest(key: str) -> str:
    """A key is 256 random bits, so a fast hash is as safe as a slow one."""
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()


def new_request_id() -> str:
    return secrets.token_hex(6)
