"""IP addresses and host names, in the one spelling by which they are compared."""

import re
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network

DEFAULT_PORTS = {"http": 80, "https": 443}

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*")
_AUTHORITY = re.compile(
    r"(?:\[(?P<v6>[0-9a-f:.]{2,45})\]|(?P<name>[a-z0-9_.-]{1,254}))(?::(?P<port>[0-9]{1,5}))?"
)


@lru_cache(maxsize=4096)
def parse_address(text: str) -> Address | None:
    """Names are never resolved: `localhost` is 127.0.0.1, and any other name is None."""
    try:
        address = ip_address("127.0.0.1" if text == "localhost" else text.partition("%")[0])
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


@lru_cache(maxsize=4096)
def peer_name(address: Address) -> str:
    """An IPv6 subscriber holds a whole /64, so that is what counts as one peer."""
    if isinstance(address, IPv6Address):
        return str(IPv6Network((int(address), 64), strict=False))
    return str(address)


def canonical_host(host: str) -> str:
    host = host.lower().removesuffix(".")
    return host if host == "localhost" else str(parse_address(host) or host)


def split_authority(authority: str) -> tuple[str, int | None] | None:
    """The canonical host and the port of `host[:port]`, or None if it is anything else."""
    parts = _AUTHORITY.fullmatch(authority.lower())
    if parts is None:
        return None
    port = int(parts["port"]) if parts["port"] else None
    return canonical_host(parts["v6"] or parts["name"]), port


def canonical_origin(text: str) -> str | None:
    """`scheme://host[:port]` as a browser writes it, or None if it is anything else."""
    scheme, _, authority = text.lower().removesuffix("/").partition("://")
    parts = split_authority(authority)
    if parts is None or not _SCHEME.fullmatch(scheme) or (parts[1] or 0) > 65_535:
        return None
    host, port = parts
    suffix = "" if port in (None, DEFAULT_PORTS.get(scheme)) else f":{port}"
    return f"{scheme}://{url_host(host)}{suffix}"


def url_host(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def join_authority(host: str, port: int) -> str:
    return f"{url_host(host)}:{port}"
