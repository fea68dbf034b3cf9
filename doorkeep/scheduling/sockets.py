"""Waiting for a socket that a request has opened, with no thread.

A request's greenlet may not call the event loop, so these sockets are in a selector of their own,
and the loop watches that.
"""

import os
import selectors
import socket
import time
from collections import deque
from functools import cache

from doorkeep.scheduling.waiting import check_still_wanted, current_request_greenlet

# However many streams have data, a new request waits for only so many of them at each step.
_RESUMED_PER_TURN = 16


class SocketWatcher:
    def __init__(self) -> None:
        self.selector = selectors.DefaultSelector()
        self._ready: deque[tuple[selectors.SelectorKey, int]] = deque()

    def fileno(self) -> int:
        """Readable for as long as any of the sockets is ready."""
        return self.selector.fileno()  # type: ignore[attr-defined,no-any-return,unused-ignore]

    def resume_ready(self) -> None:
        """For the event loop's own greenlet."""
        ready = self._ready
        if not ready:
            ready += self.selector.select(0)
        for _ in range(min(len(ready), _RESUMED_PER_TURN)):
            ready.popleft()[0].data.resume()


@cache
def socket_watcher() -> SocketWatcher:
    return SocketWatcher()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=socket_watcher.cache_clear)


def wait_for_socket(waited: socket.socket, event: int, until: float) -> None:
    """May return early. Raises a `RequestError` once the caller has left, or on a stop."""
    greenlet = current_request_greenlet()
    if greenlet is None:
        with selectors.DefaultSelector() as selector:
            selector.register(waited, event)
            selector.select(until - time.monotonic())
        return
    check_still_wanted(greenlet)
    shared, descriptor = socket_watcher().selector, waited.fileno()
    shared.register(descriptor, event, greenlet)
    try:
        greenlet.suspend(until)
    finally:
        shared.unregister(descriptor)
