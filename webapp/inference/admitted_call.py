"""A call that has its reservation: running it, moving it to a fallback, and settling it."""

from typing import Any

from doorkeep.access.quotas.callers import Admission
from doorkeep.cost import FREE, Cost
from doorkeep.errors import RequestError
from doorkeep.models.contract import AnyModel, Call
from doorkeep.scheduling.fair_queue import Busy
from doorkeep.scheduling.waiting import deadline_paused
from doorkeep.webapp.formats.adapter import Stream
from doorkeep.webapp.guards.credentials import enforce
from doorkeep.webapp.request_state import Charged, RequestState

CHARGED_HEADER, ESTIMATED_HEADER = "X-Tokens-Charged", "X-Tokens-Estimated"


class AdmittedCall(Call):
    is_settled = False

    def __init__(self, request: RequestState, admission: Admission, model: AnyModel) -> None:
        service, key = request.service, request.key_id
        queue, warn = service.queues[model.name], service.warnings.throttled
        super().__init__(request.id, key, admission.reserved, queue, warn)
        self._request = request
        self._admission = admission
        self.model = model

    def run(self, inputs: Any, stream: Stream | None, *, may_fall_back: bool = False) -> Any:
        """A failure settles the call, unless it is an outage that cost nothing and may move on."""
        try:
            return self.model.stream(inputs, self) if stream else self.model.run(inputs, self)
        except BaseException as error:
            self.close()
            is_outage = isinstance(error, RequestError) and error.is_outage
            if not (may_fall_back and is_outage and not self.tokens):
                self.fail(error)
            raise

    def reserve(self, cost: Cost) -> None:
        request = self._request
        request.service.admissions.settle(self._admission, 0, refund=True)
        admission = _readmit(request, self.model, cost)
        # A request that is refused now has still been read, and counts.
        self._admission = _readmit(request, self.model, FREE) if admission.error else admission
        self.reserved_tokens = self._admission.reserved.most
        enforce(request, admission)

    def fail(self, error: BaseException) -> None:
        # A key that had nothing else on the route was turned away by other keys' load alone.
        self.settle(refund=isinstance(error, Busy) and not self.queue.has_requests_of(self.key))
        is_passing = isinstance(error, RequestError) and error.retry_after
        # OpenAI's clients repeat any 5xx by themselves, which must not buy the same work twice.
        if self.reserved_tokens and (self.tokens or not is_passing):
            self._request.headers["X-Should-Retry"] = "false"

    def settle(self, *, refund: bool = False) -> None:
        """Close the call, and charge what it really cost. Only the first time counts."""
        self.close()
        if self.model.is_metered:
            self._tell_charge()
        if self.is_settled or not (self.reserved_tokens or self.tokens or refund):
            return
        self.is_settled = True
        with deadline_paused():
            self._request.service.admissions.settle(self._admission, self.tokens, refund=refund)

    def _tell_charge(self) -> None:
        request = self._request
        request.charged = Charged(self.tokens, self.is_estimate)
        request.headers[CHARGED_HEADER] = str(self.tokens)
        if self.is_estimate:
            request.headers[ESTIMATED_HEADER] = "true"


def run_with_fallback(
    request: RequestState, first: AdmittedCall, inputs: Any, stream: Stream | None
) -> tuple[AdmittedCall, Any]:
    """The request moves from route to route, and so is charged to the last one that it reaches."""
    fallbacks, call = request.service.fallbacks, first
    failure: RequestError | None = None
    for model in fallbacks.in_order(first.model, inputs):
        if call.is_settled or call.model is not model:
            call.settle(refund=True)
            admission = _readmit(request, model, model.cost(inputs))
            if admission.error:
                failure = failure or (admission.error if model is first.model else None)
                continue
            request.route, call = model.name, AdmittedCall(request, admission, model)
        try:
            return call, call.run(inputs, stream, may_fall_back=True)
        except RequestError as error:
            if call.is_settled:
                raise
            fallbacks.note_outage(model, failure := error)
    assert failure
    if call.is_settled:
        _readmit(request, call.model, FREE)
    call.fail(failure)
    raise failure


def _readmit(request: RequestState, model: AnyModel, cost: Cost) -> Admission:
    budget = model.daily_tokens if cost.most else None
    return request.service.admissions.readmit(request.caller, model.name, cost, budget)
