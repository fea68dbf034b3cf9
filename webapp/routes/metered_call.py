"""One call to a language model, from reserving its tokens to settling them."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from time import monotonic
from typing import TypeVar

from doorkeep.access.quotas.admission import Admission
from doorkeep.access.stores.database import StoreUnavailable
from doorkeep.config.llm import LlmRoute
from doorkeep.errors import RequestError
from doorkeep.models.llm import failures
from doorkeep.models.llm.client import ProviderClient
from doorkeep.models.llm.exchange import Outcome, Prompt
from doorkeep.scheduling.waiting import Slots, deadline_paused, in_thread, wait_for
from doorkeep.webapp.guards.credentials import enforce
from doorkeep.webapp.request_state import RequestState

T = TypeVar("T")


@contextmanager
def charged_if_refused(request: RequestState, route: str) -> Iterator[None]:
    """For reading the body: as on every route, an invalid one costs a request."""
    try:
        yield
    except RequestError:
        enforce(request, request.service.admissions.admit(request.caller, route))
        raise


class MeteredCall:
    """Making one reserves its tokens and waits for a slot.

    `whole` then closes it. After `start`, closing it is up to whoever reads the stream.
    """

    def __init__(
        self,
        request: RequestState,
        route: LlmRoute,
        client: ProviderClient,
        slots: Slots,
        prompt: Prompt,
        *,
        stream: bool,
    ) -> None:
        self._visit = request
        self._route = route
        self._prompt = prompt
        self._bound = prompt.max_input_tokens(route.template_tokens) + prompt.max_tokens
        self._cost = 0
        self._outcome: Outcome | None = None
        admit = request.service.admissions.admit
        admission = enforce(
            request, admit(request.caller, route.id, self._bound, route.daily_tokens)
        )
        with ExitStack() as undo, deadline_paused():
            undo.callback(self._settle, admission)
            slots.enter(request.service.wait_queue)
            undo.callback(slots.leave)
            self._deadline = monotonic() + route.timeout_ms / 1000
            self._completion = client.completion(prompt, stream=stream)
            undo.callback(self._abort)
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
            self._warn_owner("the provider went past max_tokens; check max_tokens_field")
        elif (outcome.total_tokens or 0) > self._bound:
            self._warn_owner("a call cost more than was reserved for it; raise template_tokens")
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
        if isinstance(error, RequestError) and error.code == "timeout":
            error = failures.timed_out()
        if isinstance(error, failures.UpstreamError):
            self._warn_owner(error.diagnosis)
        # OpenAI's clients repeat any 5xx by themselves, which must not buy the same work twice.
        if self._cost or not (isinstance(error, RequestError) and error.retry_after):
            self._visit.headers["X-Should-Retry"] = "false"
        return error

    def _abort(self) -> None:
        self._completion.cancel()
        if not self._completion.did_no_work:
            self._cost = (self._outcome and self._outcome.total_tokens) or self._bound

    def _settle(self, admission: Admission) -> None:
        try:
            self._visit.service.admissions.settle(admission, self._cost)
        except StoreUnavailable as error:
            # The answer is paid for, so it is still delivered.
            self._warn_owner(f"a reservation stays charged in full. {error}")

    def _warn_owner(self, problem: str) -> None:
        topic = f"{self._route.path} ({self._route.provider}): {problem}"
        self._visit.service.warnings.throttled(topic, f"id={self._visit.id} {topic}")
