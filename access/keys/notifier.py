"""Telling the owner of each new application, through a Slack-style incoming webhook."""

import html
import json
import queue
import re
import threading
from collections.abc import Callable

from doorkeep.access.keys.applicants import Applicant
from doorkeep.config.secrets import read_secret
from doorkeep.config.service import Config
from doorkeep.config.urls import is_private_channel, is_web_address
from doorkeep.errors import ConfigError
from doorkeep.outbound import Call, CallFailed, Destination
from doorkeep.terminal import printable

MAX_WAITING = 100
_CALL_SECONDS = 5
_CLOSING_SECONDS = 1
_MAX_CHARACTERS = 300
# Mattermost and Discord take these payloads too, and find mentions without any markup.
_MENTION = re.compile(r"(?i)(?<![a-z0-9])@|@(?=everyone|here|channel|all\b)")


def message(title: str, request_id: str, applicant: Applicant) -> str:
    fields = {"App": applicant.app_name, "Contact": applicant.contact, "Purpose": applicant.purpose}
    lines = [f"{label}: {_inert(text)}" for label, text in fields.items() if text]
    return "\n".join([f"New application {request_id} for {_inert(title)}", *lines])


def _inert(text: str) -> str:
    """One line in a code span, in which no chat service sees a mention, a link's label or style."""
    line = printable(" ".join(text.split())).replace("`", "'")
    if len(line) > _MAX_CHARACTERS:
        line = f"{line[:_MAX_CHARACTERS]}…"
    line = _MENTION.sub("@\N{ZERO WIDTH SPACE}", line)
    return f"`{html.escape(line, quote=False)}`"


class Notifier:
    """One thread sends, so that a slow receiver costs applicants nothing. Nothing is retried."""

    def __init__(self, config: Config, warn: Callable[[str, str], None]) -> None:
        reference = config.access.notify_url or ""
        url = read_secret(reference, config.instance, "access.notify_url")
        if not (is_web_address(url) and is_private_channel(url)):
            raise ConfigError(
                f"access.notify_url: the secret {reference} must be an https:// URL, "
                "or an http:// one on this machine, with no user name."
            )
        self._destination = Destination(url, {"Content-Type": "application/json"}, keep_alive=False)
        self._title = config.title
        self._warn = warn
        self._waiting: queue.SimpleQueue[tuple[str, Applicant] | None] = queue.SimpleQueue()
        self._call: Call | None = None
        self._abandoned = False
        self._thread = threading.Thread(target=self._run, name="notifier", daemon=True)
        self._thread.start()

    def announce(self, request_id: str, applicant: Applicant) -> None:
        if self._waiting.qsize() < MAX_WAITING:
            self._waiting.put((request_id, applicant))
        else:
            self._report(request_id, "too many notices are waiting")

    def close(self) -> None:
        self._waiting.put(None)
        self._thread.join(_CLOSING_SECONDS)
        self._abandoned = True
        if self._call:
            self._call.cancel()

    def _run(self) -> None:
        while (waiting := self._waiting.get()) and not self._abandoned:
            self._send(*waiting)

    def _send(self, request_id: str, applicant: Applicant) -> None:
        text = message(self._title, request_id, applicant)
        body = json.dumps({"text": text, "unfurl_links": False, "unfurl_media": False}).encode()
        call = self._call = self._destination.call(body, timeout=_CALL_SECONDS, max_reply_bytes=0)
        try:
            if not 200 <= (status := call.send().status_code) < 300:
                self._report(request_id, f"it answered {status}")
        except CallFailed as failure:
            self._report(request_id, str(failure))
        finally:
            call.cancel()

    def _report(self, request_id: str, reason: str) -> None:
        self._warn("notifier", f"access.notify_url was not told of {request_id}: {reason}.")
