"""Reaching an HTTPS server through the proxy that HTTPS_PROXY names, unless NO_PROXY lists it.

The proxy carries an encrypted tunnel, so it sees the server's name and neither key nor prompt.
"""

from base64 import b64encode
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from requests.utils import get_environ_proxies

from doorkeep.addresses import join_authority, parse_address
from doorkeep.errors import ConfigError


@dataclass(frozen=True)
class Proxy:
    address: tuple[str, int]
    credentials: str | None = field(repr=False)

    def request_for(self, host: str, port: int) -> bytes:
        """What asks the proxy for a tunnel to that server."""
        target = join_authority(host, port)
        lines = [f"CONNECT {target} HTTP/1.1", f"Host: {target}"]
        if self.credentials:
            login = b64encode(self.credentials.encode()).decode()
            lines.append(f"Proxy-Authorization: Basic {login}")
        return "\r\n".join([*lines, "", ""]).encode()


def proxy_for(url: str) -> Proxy | None:
    """None for plain HTTP and for this machine, whatever the variables say."""
    parts = urlsplit(url)
    address = parse_address(parts.hostname or "")
    if parts.scheme != "https" or (address and address.is_loopback):
        return None
    named = get_environ_proxies(url).get("https")
    return _parse(named) if named else None


def _parse(named: str) -> Proxy:
    with suppress(ValueError):
        parts = urlsplit(named if "://" in named else f"http://{named}")
        if parts.scheme == "http" and parts.hostname:
            login = parts.username and unquote(f"{parts.username}:{parts.password or ''}")
            return Proxy((parts.hostname, parts.port or 80), login)
    # Not quoted, since it may hold a password.
    raise ConfigError(
        "HTTPS_PROXY must be an http:// address, such as http://proxy.example.org:3128. "
        "Correct it, or list the server's name in NO_PROXY to connect directly."
    )
