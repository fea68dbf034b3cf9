"""What a call can raise: one class for each thing that a caller would do about it."""

from doorkeep.client.replies import Embeddings, Predictions, TextScores
from doorkeep.errors import DoorkeepError


class ClientError(DoorkeepError):
    """The base of all failures of a `Client`."""

    # Where `predict`, `texts` or `embed` fails after its first request: the answers up to there.
    partial: Predictions | list[TextScores] | Embeddings | None = None


class ConnectionFailed(ClientError):
    """No reply came. The request may have been charged all the same."""


class UnexpectedReply(ClientError):
    """The reply is not one that doorkeep gives: a redirect, a proxy's page or another service."""


class ApiError(ClientError):
    """The service refused. `code` is one of its documented error codes."""

    def __init__(
        self,
        message: str,
        code: str = "",
        status: int = 0,
        retry_after: int | None = None,
        request_id: str | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.code = code
        self.status = status
        self.retry_after = retry_after
        self.request_id = request_id

    def __str__(self) -> str:
        if not self.status:  # found by the client itself
            return self.message
        return f"The service answered {self.status} {self.code}: {self.message}"


class InvalidRequest(ApiError):
    """Sending the same thing again cannot work."""


class Unauthorized(ApiError):
    """The key is missing or unknown."""


class Forbidden(ApiError):
    """The key is denied, revoked, expired or not for this route; or applications are closed."""


class KeyPending(Forbidden):
    """The owner has not decided on the application yet."""


class NotFound(ApiError):
    """The service has no such route."""


class ModelChanged(ApiError):
    """The route no longer has the model whose fingerprint the call was pinned to."""


class RateLimited(ApiError):
    """A quota is spent. `retry_after` says for how many seconds."""


class QuotaExceeded(RateLimited):
    """The day's requests or tokens are spent."""


class BudgetExceeded(QuotaExceeded):
    """The key's money is spent, or its group's. `retry_after` is None if it does not renew."""


class ServerError(ApiError):
    """The service or the provider behind it failed, or the exchange took too long."""


class Unavailable(ServerError):
    """The service is busy or not ready."""


_BY_CODE: dict[str, type[ApiError]] = {
    "model_changed": ModelChanged,
    "key_pending": KeyPending,
    "daily_quota_exceeded": QuotaExceeded,
    "token_budget_exceeded": QuotaExceeded,
    "budget_exceeded": BudgetExceeded,
}
_BY_STATUS: dict[int, type[ApiError]] = {
    401: Unauthorized,
    403: Forbidden,
    404: NotFound,
    408: ServerError,
    429: RateLimited,
    503: Unavailable,
}


def error_class(status: int, code: str) -> type[ApiError]:
    general = ServerError if status >= 500 else InvalidRequest
    return _BY_CODE.get(code) or _BY_STATUS.get(status, general)
