"""Rules for the addresses that doorkeep calls."""

import re
from ipaddress import ip_address
from urllib.parse import urlsplit

# Narrow on purpose: URL parsers disagree about backslashes, blanks and user names.
_WEB_ADDRESS = re.compile(
    r"https?://([A-Za-z0-9_-]{1,63}(\.[A-Za-z0-9_-]{1,63})*\.?|\[[0-9A-Fa-f:.]+\])"
    r"(:[0-9]{1,5})?([/?][!\"$-\[\]-~]*)?"
)


def is_web_address(url: str) -> bool:
    """Whether `url` is an http(s) address with a host, and with no user name or fragment."""
    try:
        return bool(_WEB_ADDRESS.fullmatch(url)) and urlsplit(url).port != 0
    except ValueError:
        return False


def is_private_channel(url: str) -> bool:
    """Whether a credential may be sent to this web address: over TLS, or within this machine."""
    parts = urlsplit(url)
    if parts.scheme == "https" or parts.hostname == "localhost":
        return True
    try:
        return ip_address(parts.hostname or "").is_loopback
    except ValueError:
        return False
