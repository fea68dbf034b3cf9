"""What is recorded of each finished request: a line in the log, and the metrics."""

import sys
import time
from functools import lru_cache

from doorkeep.webapp.request_state import Charged, RequestState

_METHODS = frozenset({"GET", "HEAD", "OPTIONS", "POST"})


def record_request(request: RequestState) -> None:
    service, seconds = request.service, time.perf_counter() - request.started
    if service.config.server.request_log:
        _log_request(request, seconds)
    if service.metrics:
        service.metrics.record(request.route, request.status, request.error_code, seconds)


@lru_cache(maxsize=1)
def _timestamp(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second))


def _log_request(request: RequestState, seconds: float) -> None:
    """Written directly: a `logging` record would cost more than the prediction that it reports."""
    method = request.environ["REQUEST_METHOD"]
    line = (
        f"{_timestamp(int(time.time()))} id={request.id} key={request.key_id} "
        f"method={method if method in _METHODS else '-'} route={request.route} "
        f"status={request.status} code={request.error_code or '-'} ms={seconds * 1000:.1f}"
        f"{_tokens(request.charged) if request.charged else ''}"
        f"{f' cost={request.cost}' if request.cost else ''}\n"
    )
    try:
        sys.stderr.write(line)
    except OSError:  # a full disk or a closed pipe is no reason to fail a request
        return


def _tokens(charged: Charged) -> str:
    return f" tokens={charged.tokens}{' estimated=true' if charged.estimated else ''}"
