"""Warnings for the owner, which a flood of requests does not turn into a flood of lines."""

import logging
import time

_log = logging.getLogger("doorkeep")

_REPEAT_SECONDS = 60


class WarningLog:
    def __init__(self) -> None:
        self._quiet_until: dict[str, float] = {}

    def once(self, topic: str, message: str) -> None:
        self._warn(topic, message, float("inf"))

    def throttled(self, topic: str, message: str) -> None:
        self._warn(topic, message, _REPEAT_SECONDS)

    def _warn(self, topic: str, message: str, quiet_seconds: float) -> None:
        now = time.monotonic()
        if now >= self._quiet_until.get(topic, now):
            self._quiet_until[topic] = now + quiet_seconds
            _log.warning("%s", message)
