"""Any number of texts through one text model, in as many requests as its route demands."""

import re
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import Any, Generic, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from doorkeep.client.errors import (
    ApiError,
    ClientError,
    InvalidRequest,
    ModelChanged,
    UnexpectedReply,
)
from doorkeep.client.replies import Model, TextScores
from doorkeep.client.rows import ENCODER
from doorkeep.client.transport import Send

T = TypeVar("T")
Reply = TypeVar("Reply")

_TEXT_IN_MESSAGE = re.compile(r"(?:texts|target)\[(\d{1,9})\]")
# Fewer than prose has, so that a request seldom turns out to need too many windows.
_BYTES_PER_TOKEN = 3
_MAX_UNSENT = 4096


class _Results(Struct):
    results: list[TextScores]


@dataclass
class Text(Generic[T]):
    item: T  # what the caller keeps for it
    text: str
    target: str | None = None
    # One that has an outcome from the start keeps its place, but is not sent.
    outcome: TextScores | InvalidRequest | None = None


class TextBatcher:
    """Only the service knows a text's windows and time, so requests shrink if it refuses one."""

    def __init__(self, model: Model, options: dict[str, Any], send: Send) -> None:
        self._options, self._send = options, send
        self._path, self._fingerprint = model.path, model.fingerprint
        # A service that is too old for batches lists no such limits.
        self._max_texts = model.limits.get("max_texts", 1)
        self._max_windows = model.limits.get("max_batch_windows", 1)
        frame = ENCODER.encode({**options, "texts": [], "target": []})
        self._max_bytes = model.limits.get("body_bytes", sys.maxsize) - len(frame)
        size = options.get("window_size") or model.window_size or 128
        overlap = 0 if options.get("mode") == "chunks" else options.get("overlap", model.overlap)
        self._window_bytes = _BYTES_PER_TOKEN * max(size - overlap, size // 2, 1)

    def score(self, texts: Iterable[Text[T]], *, skip_refused: bool) -> Iterator[list[Text[T]]]:
        """In order, each with its outcome. Unless `skip_refused`, a refused one comes by itself."""
        waiting, rest = deque[Text[T]](), iter(texts)
        while batch := self._next_batch(waiting, rest, skip_refused):
            if batch[0].outcome is None:
                self._request([each for each in batch if each.outcome is None])
            if done := list(takewhile(lambda each: each.outcome is not None, batch)):
                yield [waiting.popleft() for _ in done]

    def _next_batch(
        self, waiting: deque[Text[T]], rest: Iterator[Text[T]], skip_refused: bool
    ) -> list[Text[T]]:
        batch: list[Text[T]] = []
        count = size = windows = 0
        for each in islice(_refilled(waiting, rest), self._max_texts + _MAX_UNSENT):
            if each.outcome is not None and not skip_refused:
                return batch or [each]
            if each.outcome is None:
                size += len(ENCODER.encode([each.text, each.target or ""]))
                windows += self._windows_of(each)
                if count and (size > self._max_bytes or windows > self._max_windows):
                    break
                count += 1
            batch.append(each)
            if count == self._max_texts:
                break
        return batch

    def _windows_of(self, text: Text[T]) -> int:
        return 1 + len(text.text.encode(errors="replace")) // self._window_bytes

    def _request(self, texts: list[Text[T]]) -> None:
        """Gives all of them their scores, or one its refusal, or makes the next batch smaller."""
        try:
            results = self._send_batch(texts) if texts[1:] else [self._send_one(texts[0])]
        except ApiError as error:
            if (refused := _refused_text(texts, error)) and isinstance(error, InvalidRequest):
                refused.outcome = error
            elif texts[1:] and _is_too_much_at_once(error):
                self._max_windows = sum(map(self._windows_of, texts)) // 2
            else:
                raise
            return
        if len(results) != len(texts):
            raise UnexpectedReply("The service's reply does not fit the texts that were sent.")
        for text, result in zip(texts, results, strict=True):
            text.outcome = replace(result, fingerprint=self._fingerprint)

    def _send_one(self, text: Text[T]) -> TextScores:
        target = {} if text.target is None else {"target": text.target}
        return self._call(TextScores, {"text": text.text, **target})

    def _send_batch(self, texts: list[Text[T]]) -> list[TextScores]:
        body: dict[str, Any] = {"texts": [each.text for each in texts]}
        if texts[0].target is not None:
            body["target"] = [each.target for each in texts]
        return self._call(_Results, body).results

    def _call(self, reply_type: type[Reply], body: dict[str, Any]) -> Reply:
        reply: Reply
        reply, fingerprint = self._send(reply_type, body | self._options)
        # A lazy route has no fingerprint to pin until it has answered.
        if self._fingerprint not in (None, fingerprint):
            raise ModelChanged(f"The model at {self._path} was replaced.", "model_changed")
        self._fingerprint = fingerprint
        return reply


def score_all(
    texts: Sequence[str], targets: Sequence[str | None], batcher: TextBatcher
) -> list[TextScores]:
    """A failure carries the scores so far, which were paid for, as its `partial`."""
    if len(targets) != len(texts):
        raise InvalidRequest("target must be a string, or one for each text.")
    scores: list[TextScores] = []
    try:
        for done in batcher.score(map(Text, range(len(texts)), texts, targets), skip_refused=False):
            for each in done:
                if isinstance(outcome := each.outcome, InvalidRequest):
                    outcome.message = f"texts[{each.item}]: {outcome.message}"
                    raise outcome
                assert outcome
                scores.append(outcome)
    except ClientError as error:
        error.partial = scores or None
        raise
    return scores


def _refilled(waiting: deque[Text[T]], rest: Iterator[Text[T]]) -> Iterator[Text[T]]:
    yield from list(waiting)
    for each in rest:
        waiting.append(each)
        yield each


def _refused_text(texts: list[Text[T]], error: ApiError) -> Text[T] | None:
    """The one that is at fault by itself. The message then loses its place in the request."""
    if error.code not in ("invalid_input", "body_too_large"):
        return None
    if len(texts) == 1:
        return texts[0]
    found = _TEXT_IN_MESSAGE.match(error.message)
    if not found or int(found[1]) >= len(texts):
        return None
    problem = error.message[found.end() :]
    field = "target" if found[0].startswith("target") else "text"
    error.message = problem.removeprefix(": ") if problem.startswith(":") else field + problem
    return texts[int(found[1])]


def _is_too_much_at_once(error: ApiError) -> bool:
    too_long = error.status == 400 and error.message.startswith(("texts need", "the reply would"))
    return too_long or error.code in ("timeout", "busy", "body_too_large")
