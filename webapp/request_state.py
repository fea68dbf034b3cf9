"""One request's passage through the service: what the guards learn, and what gets logged."""

import os
import time
from contextvars import ContextVar
from typing import TYPE_CHECKING
from wsgiref.types import WSGIEnvironment

from doorkeep.access.quotas.admission import Caller

if TYPE_CHECKING:
    from doorkeep.webapp.service import Service

# The worker puts a `RequestError` here when it could not parse a request, so that it gets the same
# envelope, ID and log line as any other.
TRANSPORT_ERROR = "doorkeep.refusal"

_UNKNOWN_CALLER = Caller("", "unknown")


class RequestState:
    def __init__(self, service: "Service", environ: WSGIEnvironment) -> None:
        self.service = service
        self.environ = environ
        self.started = time.perf_counter()
        self.id = os.urandom(16).hex()
        self.caller = _UNKNOWN_CALLER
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


CURRENT: ContextVar[RequestState] = ContextVar("request")
current_request = CURRENT.get
