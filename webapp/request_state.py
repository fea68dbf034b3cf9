"""One request's state: what the guards learn, and what gets logged."""

import os
import time
from contextvars import ContextVar
from typing import Any
from wsgiref.types import WSGIEnvironment

from msgspec import UNSET, Struct, UnsetType

from doorkeep.access.quotas.callers import Admission, Caller
from doorkeep.webapp.endpoint import NATIVE, Endpoint
from doorkeep.webapp.service import Service

# The worker puts a `RequestError` here when it could not parse a request, so that it gets the same
# envelope, ID and log line as any other.
TRANSPORT_ERROR = "doorkeep.error"


class Charged(Struct, frozen=True):
    """What the call cost. It is an estimate where the provider gave no counts."""

    tokens: int
    estimated: bool
    # Money, on a route that has a price.
    cost: float | UnsetType = UNSET


class RequestState:
    caller = Caller("", "unknown")
    # Set once the request has been charged.
    admission: Admission | None = None
    # Set once a call that costs tokens has been settled.
    charged: Charged | None = None
    # Likewise for a call that has a price: its money, as text.
    cost = ""
    path_parameter = ""
    # Kept by an adapter whose reply repeats parts of it.
    body: Any = None
    # These four reach the log and the metrics, so none ever holds text from the caller.
    route = "-"
    key_id = "-"
    status = 500
    error_code = ""
    streaming = False

    def __init__(
        self, service: Service, environ: WSGIEnvironment, endpoint: Endpoint | None
    ) -> None:
        self.service = service
        self.environ = environ
        self.endpoint = endpoint
        self.format = endpoint.format if endpoint else NATIVE
        self.model = endpoint.model if endpoint else None
        self.started = time.perf_counter()
        self.id = os.urandom(16).hex()
        # Sent with whichever reply this request gets.
        self.headers = {"X-Request-ID": self.id, "X-Content-Type-Options": "nosniff"}


CURRENT: ContextVar[RequestState] = ContextVar("request")
current_request = CURRENT.get
