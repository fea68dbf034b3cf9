"""One request's passage through the service: what the guards learn, and what gets logged."""

import os
import time
from contextvars import ContextVar
from typing import TYPE_CHECKING
from wsgiref.types import WSGIEnvironment

from doorkeep.access.admission import Caller

if TYPE_CHECKING:
    from doorkeep.webapp.service import Service

# The worker puts a `Refusal` here when it could not parse a request, so that it gets the same
# envelope, ID and log line as any other.
TRANSPORT_REFUSAL = "doorkeep.refusal"

_NOBODY = Caller("", "stranger")


class Visit:
    def __init__(self, service: "Service", environ: WSGIEnvironment) -> None:
        self.service = service
        self.environ = environ
        self.started = time.perf_counter()
        self.id = os.urandom(16).hex()
        self.caller = _NOBODY
        # These four reach the log and the metrics, so none ever holds text from the caller.
        self.route = "-"
        self.key_id = "-"
        self.status = 500
        self.error_code = ""
        # Sent with whichever reply this request gets.
        self.headers = {"X-Request-ID": self.id, "X-Content-Type-Options": "nosniff"}
        self.streaming = False

    def finish(self) -> None:
        seconds = time.perf_counter() - self.started
        self.service.record(self, seconds)


CURRENT: ContextVar[Visit] = ContextVar("visit")
current_visit = CURRENT.get
