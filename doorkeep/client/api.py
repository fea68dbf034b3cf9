"""A small client for a doorkeep service."""

import os
import secrets
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal
from functools import cache, partial
from typing import Any, Literal, Self, TypeVar

import msgspec
from msgspec.structs import replace

from doorkeep.client.errors import (
    Forbidden,
    InvalidRequest,
    ModelChanged,
    NotFound,
    Unauthorized,
    UnexpectedReply,
)
from doorkeep.client.predicting import predict_all
from doorkeep.client.replies import (
    Application,
    Embeddings,
    Generation,
    Model,
    Predictions,
    Ranking,
    TextScores,
    Usage,
)
from doorkeep.client.retrieval import embed_all, rank_all
from doorkeep.client.rows import encode_row, frame_labels
from doorkeep.client.texts import TextBatcher, score_all
from doorkeep.client.transport import Send, Transport

T = TypeVar("T")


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
        self._known_models: dict[str, Model] = {}
        self._idempotency_key = secrets.token_urlsafe()
        self._transport = Transport(
            url,
            timeout=timeout,
            max_wait=max_wait,
            ca_file=None if ca_file is None else os.fspath(ca_file),
            allow_http=allow_http,
            sleep=sleep,
        )

    @property
    def spent(self) -> Decimal:
        """What this client's calls have cost by their replies, in the owner's currency."""
        return self._transport.spending.total

    @property
    def budget_remaining(self) -> Decimal | None:
        """The key's or its group's, after the latest call with a price. None until one has said."""
        return self._transport.spending.remaining

    def apply(
        self, app_name: str, contact: str, purpose: str | None = None, *, invite: str | None = None
    ) -> Application:
        """Ask for a key. It is shown this once, so store it; this client uses it from now on.

        With the code of an invitation, it is approved at once. After a failure, the same call on
        this client is safe: if only the reply was lost, it gets that reply.
        """
        body = _given(app_name=app_name, contact=contact, purpose=purpose, invite=invite)
        application, _ = self._transport.call(
            "/v1/access-requests", Application, None, body, idempotency_key=self._idempotency_key
        )
        self.key, self._idempotency_key = application.api_key, secrets.token_urlsafe()
        return application

    def me(self) -> dict[str, Any]:
        """The key's status, limits and routes, and what is left of its quotas."""
        return self._transport.call("/v1/me", dict[str, Any], self.key)[0]

    def usage(self) -> Usage:
        """The key's requests, tokens and cost by day and route, for the last year."""
        return self._transport.call("/v1/me/usage", Usage, self.key)[0]

    def rotate_key(self) -> str:
        """Replace the key's secret. Store the new one; this client uses it from now on."""
        self.key = self._transport.call("/v1/me/rotate", Application, self.key, {})[0].api_key
        return self.key

    def revoke_key(self) -> None:
        """End the key for good."""
        self._transport.call("/v1/me/revoke", object, self.key, {})

    def models(self) -> list[Model]:
        models = self._transport.call("/v1/models", _Models, self.key)[0].data
        self._known_models = {model.path: model for model in models}
        return models

    def model(self, path: str) -> Model:
        models = {model.path: model for model in self.models()}
        if path not in models:
            self._check_scope(path)
            message = f"there is no model at {path}; the routes are {', '.join(models) or 'none'}"
            raise NotFound(message, "not_found", 404)
        return models[path]

    def _check_scope(self, path: str) -> None:
        """A key is not shown the routes that it may not use, but the public is."""
        try:
            public = self._transport.call("/v1/models", _Models, None)[0].data
        except Unauthorized:  # a service in token mode has no public
            return
        if any(model.path == path for model in public):
            raise Forbidden("this key may not use this route", "route_not_allowed", 403)

    def predict(
        self, path: str, rows: Any, *, meanwhile: Callable[[], None] | None = None
    ) -> Predictions:
        """Score rows: a DataFrame, an array, or a list of lists or of dicts by feature name.

        They go in as many requests as the route's limits demand, and one model answers them all.
        `meanwhile` is called once, when the first request has been sent.
        """
        if len(rows) == 1 and frame_labels(rows) is None:  # nothing to look up, split or pin
            inputs = [msgspec.Raw(encode_row(row, 0)) for row in rows]
            return self._send_rows(path, inputs, meanwhile, None)
        once = cache(meanwhile) if meanwhile else None

        def through(model: Model) -> Predictions:
            return predict_all(rows, model, partial(self.predict_batch, model, meanwhile=once))

        return self._with_model(path, through)

    def _with_model(self, path: str, through: Callable[[Model], T]) -> T:
        if (known := self._known_models.get(path)) is None:
            return through(self.model(path))
        try:
            return through(known)
        except (InvalidRequest, ModelChanged) as error:
            # The model or its limits may have changed since the last call, which is no failure.
            if error.partial or (current := self.model(path)) == known:
                raise
        return through(current)

    def predict_batch(
        self, model: Model, inputs: Sequence[Any], meanwhile: Callable[[], None] | None = None
    ) -> Predictions:
        """One request with `inputs` as they are. Raises ModelChanged unless `model` answers."""
        reply = self._send_rows(model.path, inputs, meanwhile, model.fingerprint)
        if not reply.fits(model, len(inputs)):
            raise UnexpectedReply("The service's reply does not fit the rows that were sent.")
        return reply

    def _send_rows(
        self,
        path: str,
        inputs: Sequence[Any],
        meanwhile: Callable[[], None] | None,
        pinned: str | None,
    ) -> Predictions:
        reply, fingerprint = self._transport.call(
            path, Predictions, self.key, {"inputs": inputs}, meanwhile, pinned
        )
        return replace(reply, fingerprint=fingerprint)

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
        reply, fingerprint = self._transport.call(path, TextScores, self.key, body)
        return replace(reply, fingerprint=fingerprint)

    def texts(
        self,
        path: str,
        texts: Iterable[str],
        *,
        target: str | Iterable[str] | None = None,
        mode: Literal["sliding", "chunks"] | None = None,
        window_size: int | None = None,
        overlap: int | None = None,
    ) -> list[TextScores]:
        """What `text` gives for each, from as few requests as the route's limits allow.

        `target` is one for all of them, or one for each.
        """
        options = _given(mode=mode, window_size=window_size, overlap=overlap)
        listed = _listed("texts", texts)
        is_for_all = target is None or isinstance(target, str)
        targets: Sequence[Any] = [target] * len(listed) if is_for_all else _listed("target", target)
        return self._with_model(
            path, lambda model: score_all(listed, targets, self.text_batcher(model, **options))
        )

    def text_batcher(self, model: Model, **options: Any) -> TextBatcher:
        """For texts that come as a stream, as those of a file do."""
        if model.kind != "text":
            raise InvalidRequest(f"{model.path} is a route of the kind {model.kind}, not text.")
        return TextBatcher(model, options, self._pinned(model))

    def embed(
        self,
        path: str,
        texts: str | Iterable[str],
        *,
        input_type: str | None = None,
        dimensions: int | None = None,
    ) -> Embeddings:
        """A vector for each text, from as many requests as the route's limits demand.

        `input_type` is "query" or "document", for a model that tells them apart.
        """
        options = _given(input_type=input_type, dimensions=dimensions)
        listed = _listed("texts", texts)
        return self._with_model(
            path, lambda model: embed_all(listed, options, model, self._pinned(model))
        )

    def rerank(
        self, path: str, query: str, documents: Iterable[str], *, top_n: int | None = None
    ) -> Ranking:
        """The documents' indexes and scores, the most relevant first."""
        body, listed = _given(query=query, top_n=top_n), _listed("documents", documents)
        return self._with_model(
            path, lambda model: rank_all(listed, body, model, self._pinned(model))
        )

    def _pinned(self, model: Model) -> Send:
        """A lazy route has no fingerprint at first, and is held to that of its first reply."""
        pinned = model.fingerprint

        def send(reply_type: Any, body: dict[str, Any]) -> tuple[Any, str | None]:
            nonlocal pinned
            reply, pinned = self._transport.call(
                model.path, reply_type, self.key, body, fingerprint=pinned
            )
            return reply, pinned

        return send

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


def _listed(name: str, texts: Any) -> list[str]:
    # Going through either would give its column names or keys, which are strings too.
    if isinstance(texts, Mapping) or frame_labels(texts) is not None:
        raise InvalidRequest(
            f"{name} must be a list of strings. Give one column of a frame, or a dict's values()."
        )
    listed = [texts] if isinstance(texts, str) else list(texts)
    for index, text in enumerate(listed):
        if not isinstance(text, str):
            raise InvalidRequest(f"{name}[{index}] must be a string.")
    return listed


def _given(**fields: Any) -> dict[str, Any]:
    for name, value in fields.items():
        if isinstance(value, bytes | bytearray | memoryview):  # The model would read its base64.
            raise InvalidRequest(f"{name} must be a string. Decode the bytes first.")
    return {name: value for name, value in fields.items() if value is not None}
