"""Who is calling, once trusted proxies are looked through."""

from collections.abc import Sequence
from functools import lru_cache
from wsgiref.types import WSGIEnvironment

from doorkeep.addresses import Address, Network, parse_address, peer_name, split_authority
from doorkeep.webapp.warning_log import WarningLog

_FORWARDED_HEADERS = frozenset(
    {
        "HTTP_FORWARDED",
        "HTTP_X_FORWARDED_FOR",
        "HTTP_X_FORWARDED_HOST",
        "HTTP_X_FORWARDED_PROTO",
        "HTTP_X_REAL_IP",
    }
)


def is_forwarded(environ: WSGIEnvironment) -> bool:
    return not environ.keys().isdisjoint(_FORWARDED_HEADERS)


class Peers:
    def __init__(self, proxies: Sequence[Network], warnings: WarningLog) -> None:
        self._proxies = proxies
        self._warnings = warnings

    def is_proxy(self, remote: str) -> bool:
        return self._is_trusted(parse_address(remote))

    def of(self, environ: WSGIEnvironment) -> str:
        """The name under which this caller's peer quotas are kept."""
        remote = environ.get("REMOTE_ADDR", "")
        if not is_forwarded(environ):
            return direct_peer(remote)
        address = parse_address(remote)
        if address and address.is_private and not self._is_trusted(address):
            self._warnings.once(
                "proxy",
                f"Forwarded headers from {address} were ignored, so all callers behind it share "
                "one quota. If it is your proxy, add it to server.trusted_proxies.",
            )
        hops = environ.get("HTTP_X_FORWARDED_FOR", "").split(",")
        # From the right, since whatever stands left of an untrusted hop is that hop's own claim.
        while self._is_trusted(address) and hops and (earlier := _parse_hop(hops.pop().strip())):
            address = earlier
        return peer_name(address) if address else "local"

    def _is_trusted(self, address: Address | None) -> bool:
        return address is not None and any(address in network for network in self._proxies)


@lru_cache(maxsize=4096)
def direct_peer(remote: str) -> str:
    address = parse_address(remote)
    return peer_name(address) if address else "local"


def _parse_hop(hop: str) -> Address | None:
    """Some proxies add the caller's port."""
    if len(hop) > 64:
        return None
    with_port = split_authority(hop)
    return parse_address(with_port[0] if with_port else hop)
