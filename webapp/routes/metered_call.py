"""One call to a language model, from reserving its tokens to settling them."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from time import monotonic
from typing import TypeVar

from doorkeep.access.admission import Verdict
from doorkeep.access.database import StoreUnavailable
from doorkeep.config.llm import LlmRoute
from doorkeep.errors import Refusal
from doorkeep.llm import failures
from doorkeep.llm.client import Client
from doorkeep.llm.exchange import Outcome, Prompt
from doorkeep.waiting import Gate, deadline_paused, in_thread, wait_for
from doorkeep.webapp.guards import enforce
from doorkeep.webapp.visit import Visit

T = TypeVar("T")


@contextmanager
def charged_if_refused(visit: Visit, route: str) -> Iterator[None]:
    """For reading the body: as on every route, an invalid one costs a request."""
    try:
        yield
    except Refusal:
        enforce(visit, visit.service.admissions.admit(visit.caller, route))
        raise


class MeteredCall:
    """Making one reserves its tokens and waits for a slot.

    `whole` then closes it. After `start`, closing it is up to whoever reads the stream.
    """

    def __init__(
        self,
        visit: Visit,
        route: LlmRoute,
        client: Client,
        slots: Gate,
        prompt: Prompt,
        *,
        stream: bool,
    ) -> None:
        self._visit = visit
        self._route = route
        self._prompt = prompt
        self._bound = prompt.most_input_tokens(route.template_tokens) + prompt.max_tokens
        self._cost = 0
        self._outcome: Outcome | None = None
        admit = visit.service.admissions.admit
        verdict = enforce(visit, admit(visit.caller, route.id, self._bound, route.daily_tokens))
        with ExitStack() as undo, deadline_paused():
            undo.callback(self._settle, verdict)
            slots.enter(visit.service.waiting_room)
            undo.callback(slots.leave)
            self._deadline = monotonic() + route.timeout_ms / 1000
            self._completion = client.completion(prompt, stream=stream)
            undo.callback(self._hang_up)
            self._undo = undo.pop_all()

    def whole(self) -> tuple[str, Outcome]:
        return self._await(self._completion.whole), self.finish()

    def start(self) -> None:
        self._await(self._completion.start)

    def next_text(self) -> str | None:
        return None if self._completion.is_complete else self._await(self._completion.next_text)

    def finish(self) -> Outcome:
        """Close a call whose answer is complete, at its real cost."""
        self._outcome = outcome = self._completion.outcome
        self.close()
        if (outcome.output_tokens or 0) > self._prompt.max_tokens:
            self._tell_owner("the provider went past max_tokens; check max_tokens_field")
        elif (outcome.total_tokens or 0) > self._bound:
            self._tell_owner("a call cost more than was reserved for it; raise template_tokens")
        return outcome

    def close(self) -> None:
        """Hang up, free the slot and settle. Only the first time counts."""
        with deadline_paused():
            self._undo.close()

    def _await(self, step: Callable[[], T]) -> T:
        try:
            with deadline_paused():
                return wait_for(in_thread(step), self._deadline - monotonic(), abandon_on_stop=True)
        except BaseException as error:
            self.close()
            raise self._explained(error) from None

    def _explained(self, error: BaseException) -> BaseException:
        if isinstance(error, Refusal) and error.code == "timeout":
            error = failures.timed_out()
        if isinstance(error, failures.UpstreamError):
            self._tell_owner(error.diagnosis)
        # OpenAI's clients repeat any 5xx by themselves, which must not buy the same work twice.
        if self._cost or not (isinstance(error, Refusal) and error.retry_after):
            self._visit.headers["X-Should-Retry"] = "false"
        return error

    def _hang_up(self) -> None:
        self._completion.cancel()
        if not self._completion.did_no_work:
            self._cost = (self._outcome and self._outcome.total_tokens) or self._bound

    def _settle(self, verdict: Verdict) -> None:
        try:
            self._visit.service.admissions.settle(verdict, self._cost)
        except StoreUnavailable as error:
            # The answer is paid for, so it is still delivered.
            self._tell_owner(f"a reservation stays charged in full. {error}")

    def _tell_owner(self, problem: str) -> None:
        topic = f"{self._route.path} ({self._route.provider}): {problem}"
        self._visit.service.notices.now_and_then(topic, f"id={self._visit.id} {topic}")
