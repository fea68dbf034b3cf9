"""A small client for a doorkeep service."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Protocol, Self

import msgspec
from msgspec.structs import replace

from doorkeep.client.errors import NotFound
from doorkeep.client.replies import Application, Generation, Model, Predictions, TextScores
from doorkeep.client.transport import Transport

_FINGERPRINT = "X-Model-Fingerprint"


class _Array(Protocol):
    def tolist(self) -> Any: ...


class _Models(msgspec.Struct):
    data: list[Model]


class Client:
    """Calls the service at `url`, such as "https://api.example.org".

    `key` defaults to the DOORKEEP_KEY environment variable. When the service asks for a pause, a
    call waits, through `sleep`, for up to `max_wait` seconds in all; past that it raises.
    `ca_file` names the certificates to trust instead of the usual ones.
    """

    def __init__(
        self,
        url: str,
        key: str | None = None,
        *,
        timeout: float = 250,
        max_wait: float = 120,
        ca_file: str | os.PathLike[str] | None = None,
        allow_http: bool = False,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self.key = (os.environ.get("DOORKEEP_KEY", "") if key is None else key).strip() or None
        self._transport = Transport(
            url,
            timeout=timeout,
            max_wait=max_wait,
            ca_file=None if ca_file is None else os.fspath(ca_file),
            allow_http=allow_http,
            sleep=sleep,
        )

    def apply(self, app_name: str, contact: str, purpose: str | None = None) -> Application:
        """Ask for a key. It is shown this once, so store it; this client uses it from now on."""
        body = _given(app_name=app_name, contact=contact, purpose=purpose)
        application, _ = self._transport.call("/v1/access-requests", Application, None, body)
        self.key = application.api_key
        return application

    def me(self) -> dict[str, Any]:
        """The key's status, limits and routes, and what is left of its quotas."""
        return self._transport.call("/v1/me", dict[str, Any], self.key)[0]

    def rotate_key(self) -> str:
        """Replace the key's secret. Store the new one; this client uses it from now on."""
        self.key = self._transport.call("/v1/me/rotate", Application, self.key, {})[0].api_key
        return self.key

    def revoke_key(self) -> None:
        """End the key for good."""
        self._transport.call("/v1/me/revoke", object, self.key, {})

    def models(self) -> list[Model]:
        return self._transport.call("/v1/models", _Models, self.key)[0].data

    def model(self, path: str) -> Model:
        models = {model.path: model for model in self.models()}
        if path not in models:
            message = f"there is no model at {path}; the routes are {', '.join(models) or 'none'}"
            raise NotFound(message, "not_found", 404)
        return models[path]

    def predict(
        self,
        path: str,
        rows: Sequence[Sequence[float] | Mapping[str, float] | msgspec.Raw] | _Array,
        *,
        meanwhile: Callable[[], None] | None = None,
    ) -> Predictions:
        """Classify rows in one request: lists of numbers, dicts by feature name, or an array.

        `meanwhile` is called once, when the request has been sent: time to prepare the next one.
        """
        reply, headers = self._transport.call(
            path, Predictions, self.key, {"inputs": rows}, meanwhile
        )
        return replace(reply, fingerprint=headers.get(_FINGERPRINT))

    def text(
        self,
        path: str,
        text: str,
        *,
        target: str | None = None,
        mode: Literal["sliding", "chunks"] | None = None,
        window_size: int | None = None,
        overlap: int | None = None,
    ) -> TextScores:
        body = _given(text=text, target=target, mode=mode, window_size=window_size, overlap=overlap)
        reply, headers = self._transport.call(path, TextScores, self.key, body)
        return replace(reply, fingerprint=headers.get(_FINGERPRINT))

    def generate(
        self,
        path: str,
        prompt: str,
        *,
        max_tokens: int | None = None,
        temperature: float | None = None,
    ) -> Generation:
        body = _given(prompt=prompt, max_tokens=max_tokens, temperature=temperature)
        return self._transport.call(path, Generation, self.key, body)[0]

    def close(self) -> None:
        self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Client({self._transport.url!r})"


def _given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}
