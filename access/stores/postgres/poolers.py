"""Recognising a pooler that lends a server session for one transaction at a time.

Settings, prepared statements and the lock that shows a service to `restore` belong to a session.
Without that lock a store could be restored under a running service, so such a pooler is refused.
"""

import time
from collections.abc import Callable
from contextlib import closing

from doorkeep.access.stores.postgres.connection import PostgresConnection

# Each asks twice in a row, which also shows a pooler that lends its sessions in rotation.
_ORDER = (0, 0, 1, 1) * 2


def shares_sessions(
    first: PostgresConnection, connect: Callable[[], PostgresConnection], wait_seconds: float
) -> bool:
    """Sets nothing, since it would stay behind for the pooler's other clients."""
    # A pooler tells its clients a process ID of its own making.
    if _session_of(first, wait_seconds) == first.info.backend_pid:
        return False
    with closing(connect()) as second:
        pairs = {(each, _session_of((first, second)[each], wait_seconds)) for each in _ORDER}
    return not len(pairs) == len({session for _, session in pairs}) == 2


def _session_of(connection: PostgresConnection, wait_seconds: float) -> int:
    connection.deadline = time.monotonic() + wait_seconds
    return int(connection.execute("SELECT pg_backend_pid()", prepare=False).fetchall()[0][0])
