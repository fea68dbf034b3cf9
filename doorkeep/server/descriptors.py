"""How many connections the limit on open files leaves room for."""

import resource
from contextlib import suppress

# Beside connections: the store, model files and idle connections to providers.
_OTHERS_WANTED = 1024
_OTHERS_NEEDED = 64


def connections_allowed(wanted: int) -> int:
    """First raises the soft limit, which is usually 1,024, or 256 on macOS."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    enough = 2 * wanted + _OTHERS_WANTED  # each may have one to a provider
    if soft == resource.RLIM_INFINITY or soft >= enough:
        return wanted
    with suppress(ValueError, OSError):
        raised = enough if hard == resource.RLIM_INFINITY else min(enough, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (raised, hard))
        soft = raised
    others = min(max(soft // 4, _OTHERS_NEEDED), _OTHERS_WANTED, soft // 2)
    return min(wanted, soft - others)
