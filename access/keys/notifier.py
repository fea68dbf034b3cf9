"""Telling the owner's webhook of each new application."""

import queue
import threading
from collections.abc import Callable

from doorkeep.access.keys.applicants import Applicant
from doorkeep.access.keys.webhook import Webhook, inert
from doorkeep.config.service import Config

MAX_WAITING = 100
_CLOSING_SECONDS = 1


def message(title: str, request_id: str, applicant: Applicant, invited: bool = False) -> str:
    fields = {"App": applicant.app_name, "Contact": applicant.contact, "Purpose": applicant.purpose}
    lines = [f"{label}: {inert(text)}" for label, text in fields.items() if text]
    outcome = ", approved by its invitation" if invited else ""
    return "\n".join([f"New application {request_id} for {inert(title)}{outcome}", *lines])


class Notifier:
    """One thread sends, so that a slow receiver costs applicants nothing. Nothing is retried."""

    def __init__(self, config: Config, warn: Callable[[str, str], None]) -> None:
        self.webhook = Webhook(config)
        self._title = config.title
        self._warn = warn
        self._waiting: queue.SimpleQueue[tuple[str, str] | None] = queue.SimpleQueue()
        self._abandoned = False
        self._thread = threading.Thread(target=self._run, name="notifier", daemon=True)
        self._thread.start()

    def announce(self, request_id: str, applicant: Applicant, invited: bool = False) -> None:
        if self._waiting.qsize() < MAX_WAITING:
            self._waiting.put((request_id, message(self._title, request_id, applicant, invited)))
        else:
            self._report(request_id, "too many notices are waiting")

    def close(self) -> None:
        self._waiting.put(None)
        self._thread.join(_CLOSING_SECONDS)
        self._abandoned = True
        self.webhook.cancel()

    def _run(self) -> None:
        while (waiting := self._waiting.get()) and not self._abandoned:
            self._send(*waiting)

    def _send(self, request_id: str, text: str) -> None:
        if failure := self.webhook.post(text):
            self._report(request_id, failure.reason)

    def _report(self, request_id: str, reason: str) -> None:
        self._warn("notifier", f"access.notify_url was not told of {request_id}: {reason}.")
