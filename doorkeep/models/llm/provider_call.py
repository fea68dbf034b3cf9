"""One call to a provider: its slot, its time limit, and what it cost."""

from collections.abc import Callable, Iterator
from time import monotonic
from typing import TypeVar

from doorkeep.errors import RequestError
from doorkeep.models.contract import Call
from doorkeep.models.llm import failures
from doorkeep.models.llm.client import ProviderClient
from doorkeep.models.llm.exchange import Answer, Event, Outcome, Prompt
from doorkeep.models.llm.settings import LlmRoute
from doorkeep.scheduling.waiting import deadline_paused, in_thread, wait_for

T = TypeVar("T")


class ProviderCall:
    """Making one waits for a slot. Closing `call` hangs up on the provider and frees it."""

    def __init__(
        self, route: LlmRoute, client: ProviderClient, prompt: Prompt, call: Call, *, stream: bool
    ) -> None:
        self._route = route
        self._prompt = prompt
        self._call = call
        self._outcome: Outcome | None = None
        with deadline_paused():
            call.take_slot()
        self._deadline = monotonic() + route.timeout_ms / 1000
        self._completion = client.completion(prompt, stream=stream)
        call.on_close(self._end)

    def whole(self) -> Answer:
        return Answer(self._await(self._completion.whole), self._finish())

    def events(self) -> Iterator[Event]:
        """Returns once the provider has accepted the call."""
        self._await(self._completion.start)
        return self._read_events()

    def _read_events(self) -> Iterator[Event]:
        completion = self._completion
        while not completion.is_complete and (text := self._await(completion.next_text)):
            yield text
        yield self._finish()

    def _finish(self) -> Outcome:
        self._outcome = outcome = self._completion.outcome
        if (outcome.output_tokens or 0) > self._prompt.max_tokens:
            self._warn("the provider went past max_tokens; check max_tokens_field")
        elif (outcome.total_tokens or 0) > self._call.reserved_tokens:
            self._warn("a call cost more than was reserved for it; raise template_tokens")
        return outcome

    def _await(self, step: Callable[[], T]) -> T:
        try:
            with deadline_paused():
                return wait_for(in_thread(step), self._deadline - monotonic(), abandon_on_stop=True)
        except RequestError as error:
            failure = failures.timed_out() if error.code == "timeout" else error
            if isinstance(failure, failures.UpstreamError):
                self._warn(failure.diagnosis)
            raise failure from None

    def _end(self) -> None:
        self._completion.cancel()
        if not self._completion.did_no_work:
            counted = self._outcome.total_tokens if self._outcome else None
            self._call.tokens = counted or self._call.reserved_tokens

    def _warn(self, problem: str) -> None:
        topic = f"{self._route.path} ({self._route.provider}): {problem}"
        self._call.warn(topic, f"id={self._call.id} {topic}")
