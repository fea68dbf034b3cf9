"""The certificate authorities that an outbound connection trusts."""

from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from urllib3.util import create_urllib3_context

from doorkeep.errors import ConfigError

if TYPE_CHECKING:
    from ssl import SSLContext


def verifying_context(authorities: str, named_by: str) -> "SSLContext":
    """Trusts the certificates in this PEM file or folder. `named_by` is for the message."""
    try:
        return _load_authorities(authorities, Path(authorities).stat().st_mtime_ns)
    except OSError as error:
        reason = error.strerror if error.filename else "it cannot be read as PEM certificates"
        raise ConfigError(
            f"Cannot use {authorities}, which {named_by} names: {reason}. "
            "Name the PEM file of the authority to trust, or leave it unset."
        ) from error


@lru_cache(maxsize=1)
def _load_authorities(path: str, _modified: int) -> "SSLContext":
    context = create_urllib3_context()
    context.set_alpn_protocols(["http/1.1"])
    context.load_verify_locations(*((None, path) if Path(path).is_dir() else (path,)))
    return context
