"""One call to a provider: its slot, its time limit, and what it cost."""

from collections.abc import Iterator
from contextlib import suppress
from time import monotonic

from doorkeep.cost import Charge
from doorkeep.models.contract import Call
from doorkeep.models.llm import failures
from doorkeep.models.llm.assembly import assembled
from doorkeep.models.llm.charges import Ending, charge_for
from doorkeep.models.llm.client import ProviderClient
from doorkeep.models.llm.exchange import (
    Answer,
    Event,
    KeepAlive,
    Outcome,
    Piece,
    Prompt,
    Reasoning,
)
from doorkeep.scheduling.waiting import blocking, deadline_paused

# Proxies cut a connection that has been silent for 30 to 100 seconds.
KEEP_ALIVE_SECONDS = 10.0
# How long the counts are awaited for a caller who has left: after any output, and after its end.
_GRACE_SECONDS, _FINISHED_GRACE_SECONDS = 1, 4


class ProviderCall:
    """Making one waits for a slot. Closing `call` hangs up on the provider and frees it."""

    def __init__(self, client: ProviderClient, prompt: Prompt, call: Call, *, stream: bool) -> None:
        self._client = client
        self._prompt = prompt
        self._call = call
        self._ending: Ending = "cut"
        with deadline_paused():
            call.take_slot()
        self._completion = client.completion(prompt, stream=stream)
        call.on_close(self._end)

    def whole(self) -> Answer:
        completion = self._completion
        while self._next_pieces() is None or not completion.is_complete:
            pass
        return Answer(assembled(completion.output), self._finish())

    def events(self) -> Iterator[Event]:
        """Returns at the first output, or when a keep-alive is due."""
        return self._read_events(self._next_pieces())

    def _read_events(self, pieces: list[Piece] | None) -> Iterator[Event]:
        while True:
            yield from [KeepAlive()] if pieces is None else pieces
            if pieces is not None and self._completion.is_complete:
                break
            pieces = self._next_pieces()
        yield self._finish()

    def _next_pieces(self) -> list[Piece] | None:
        """None when a keep-alive is due."""
        try:
            with deadline_paused():
                return self._completion.next_pieces(monotonic() + KEEP_ALIVE_SECONDS)
        except failures.UpstreamError as failure:
            raise self._noted(failure) from None

    def _noted(self, failure: failures.UpstreamError) -> failures.UpstreamError:
        self._ending = "timed_out" if failure.code == "timeout" else "failed"
        self._warn(failure.diagnosis)
        return failure

    def _finish(self) -> Outcome:
        self._ending = "finished"
        provider, charge = self._completion.provider, self._settle()
        if provider.counts.reasoning:
            shown = any(isinstance(piece, Reasoning) for piece in self._completion.output)
            self._client.hides_reasoning = not (shown and provider.shows_all_reasoning)
        if charge.output_tokens > (self._prompt.max_tokens or 0):
            self._warn("the provider went past max_tokens; check max_tokens_field")
        elif charge.tokens > self._call.reserved_tokens:
            fix = "image_tokens" if self._prompt.images else "template_tokens"
            self._warn(f"a call cost more than was reserved for it; raise {fix}")
        assert provider.finish_reason
        model = provider.model or self._client.route.model
        return Outcome(
            model, provider.finish_reason, provider.counts, charge, provider.stop_sequence
        )

    def _end(self) -> None:
        if self._ending == "cut" and self._completion.is_stream and self._completion.output:
            # In a thread, whose waits do not end because the caller has left.
            blocking(self._await_counts)
        self._completion.cancel()
        if self._ending != "finished":
            self._settle()

    def _await_counts(self) -> None:
        """So that leaving with the whole answer saves nothing. More output ends the wait."""
        completion = self._completion
        with suppress(failures.UpstreamError):
            completion.next_pieces(monotonic() + _GRACE_SECONDS)
            if completion.provider.finish_reason and not completion.is_complete:
                completion.next_pieces(monotonic() + _FINISHED_GRACE_SECONDS)

    def _settle(self) -> Charge:
        reasons = self._client.hides_reasoning
        charge = charge_for(self._completion, self._ending, is_known_to_reason=reasons)
        self._call.charge = charge
        return charge

    def _warn(self, problem: str) -> None:
        route = self._client.route
        topic = f"{route.path} ({route.provider}): {problem}"
        self._call.warn(topic, f"id={self._call.id} {topic}")
