"""The owner's Slack-style incoming webhook."""

import html
import json
import re
from typing import NamedTuple

from doorkeep.config.secrets import read_secret
from doorkeep.config.service import Config
from doorkeep.config.urls import is_private_channel, is_web_address
from doorkeep.errors import ConfigError
from doorkeep.outbound import Call, CallFailed, Destination
from doorkeep.terminal import printable

_CALL_SECONDS = 5
_MAX_CHARACTERS = 300
# Mattermost and Discord take these payloads too, and find mentions without any markup.
_MENTION = re.compile(r"(?i)(?<![a-z0-9])@|@(?=everyone|here|channel|all\b)")


class Undelivered(NamedTuple):
    reason: str
    # Otherwise the message may have arrived all the same.
    is_certain: bool


def inert(text: str) -> str:
    """One line in a code span, in which no chat service sees a mention, a link's label or style."""
    line = printable(" ".join(text.split())).replace("`", "'")
    if len(line) > _MAX_CHARACTERS:
        line = f"{line[:_MAX_CHARACTERS]}…"
    line = _MENTION.sub("@\N{ZERO WIDTH SPACE}", line)
    return f"`{html.escape(line, quote=False)}`"


class Webhook:
    """Shared between threads."""

    def __init__(self, config: Config) -> None:
        reference = config.access.notify_url or ""
        url = read_secret(reference, config.instance, "access.notify_url")
        if not (is_web_address(url) and is_private_channel(url)):
            raise ConfigError(
                f"access.notify_url: the secret {reference} must be an https:// URL, "
                "or an http:// one on this machine, with no user name."
            )
        self._destination = Destination(url, {"Content-Type": "application/json"}, keep_alive=False)
        self._calls: set[Call] = set()

    def post(self, text: str) -> Undelivered | None:
        body = json.dumps({"text": text, "unfurl_links": False, "unfurl_media": False}).encode()
        call = self._destination.call(body, timeout=_CALL_SECONDS, max_reply_bytes=0)
        self._calls.add(call)
        try:
            status = call.send().status_code
        except CallFailed as failure:
            return Undelivered(str(failure), failure.problem in ("unreachable", "proxy", "tls"))
        finally:
            call.cancel()
            self._calls.discard(call)
        return None if 200 <= status < 300 else Undelivered(f"it answered {status}", True)

    def cancel(self) -> None:
        for call in self._calls.copy():
            call.cancel()
