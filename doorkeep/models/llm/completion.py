"""Reading one reply of a provider, whole or as a stream."""

import math

import msgspec

from doorkeep.models.llm import failures
from doorkeep.models.llm.assembly import coalesced
from doorkeep.models.llm.exchange import Piece
from doorkeep.models.llm.providers.base import ErrorInReply, Provider
from doorkeep.outbound import Call, CallFailed, StillWaiting


class Completion:
    """One call to a model: `next_pieces` until it `is_complete`. Always `cancel` at the end."""

    def __init__(self, call: Call, provider: Provider, *, stream: bool) -> None:
        self.provider = provider
        self.is_stream = stream
        # All that has been read.
        self.output: list[Piece] = []
        self.was_accepted = False
        self.was_rejected = False
        self._call = call
        self._framing = provider.framing()
        self._is_exhausted = False
        self._failure: failures.UpstreamError | None = None

    def next_pieces(self, until: float = math.inf) -> list[Piece] | None:
        """Waits for output or the answer's end, or None at `until`. Raises `UpstreamError`."""
        known = len(self.output)
        try:
            while not (self._failure or self._is_exhausted or len(self.output) > known):
                self._read_more(until)
        except StillWaiting:
            return None
        except failures.UpstreamError as failure:
            self._failure = failure
        # The output that came before a failure is handed over first.
        if self._failure and len(self.output) == known:
            raise self._failure
        return coalesced(self.output[known:])

    @property
    def is_complete(self) -> bool:
        return self._is_exhausted and self._failure is None

    @property
    def may_have_run(self) -> bool:
        """To be trusted only after `cancel`."""
        return self._call.sent and not self.was_rejected

    def cancel(self) -> None:
        """Hang up on the provider, from any thread, without blocking."""
        self._call.cancel()

    def _read_more(self, until: float) -> None:
        # A decoder's message can quote the reply, so no cause is chained.
        try:
            if not self.was_accepted:
                self._start(until)
            elif self.is_stream:
                self._read_events(until)
            else:
                self.output += self.provider.read(self._call.read_all(until))
                self._end("the reply holds no answer; check provider and base_url")
        except CallFailed as failure:
            raise failures.from_transport(failure) from None
        except ErrorInReply as error:
            raise failures.from_reply(error.args[0]) from None
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            raise failures.failed(failures.NOT_ITS_FORMAT) from None

    def _start(self, until: float) -> None:
        response = self._call.send(until)
        if (status := response.status_code) == 200:
            self.was_accepted = True
            return
        self.was_rejected = True
        prompt = self.provider.prompt
        asked = prompt.options.given + [x for x in ("images", "tools") if getattr(prompt, x)]
        wait = response.headers.get("retry-after")
        failure = failures.from_status(status, wait, self._call.read_all(until), asked)
        if failure:
            raise failure
        self.provider.finish_reason = "content_filter"
        self._is_exhausted = True

    def _read_events(self, until: float) -> None:
        data = self._call.read_some(until)
        for event in self._framing.feed(data):
            self.output += self.provider.read(event)
        if self.provider.ended or not data:
            self._end("the stream ended before the answer did")

    def _end(self, if_unfinished: str) -> None:
        if self.provider.gave_up:
            raise failures.failed("the provider ended the answer with an error as its reason")
        if not self.provider.finish_reason:
            raise failures.failed(if_unfinished)
        self._is_exhausted = True
