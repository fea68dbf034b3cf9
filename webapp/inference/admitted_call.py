"""A call that has its reservation: running it, moving it to a fallback, and settling it."""

from typing import Any

from msgspec import UNSET
from msgspec.structs import replace

from doorkeep import money
from doorkeep.access.quotas.callers import Admission
from doorkeep.access.quotas.rules import beyond_any_budget
from doorkeep.cost import FREE, NO_CHARGE, Charge, Cost
from doorkeep.errors import RequestError
from doorkeep.models.contract import AnyModel, Call
from doorkeep.scheduling.fair_queue import Busy
from doorkeep.scheduling.waiting import deadline_paused
from doorkeep.webapp.formats.adapter import Stream
from doorkeep.webapp.guards.credentials import enforce
from doorkeep.webapp.guards.rate_headers import BUDGET_REMAINING, TOKENS_REMAINING, budget_headers
from doorkeep.webapp.request_state import Charged, RequestState

CHARGED_HEADER, ESTIMATED_HEADER = "X-Tokens-Charged", "X-Tokens-Estimated"
COST_HEADER = "X-Cost"
_HEADERS = CHARGED_HEADER, ESTIMATED_HEADER, COST_HEADER, TOKENS_REMAINING, BUDGET_REMAINING


class AdmittedCall(Call):
    is_settled = False
    has_failed = False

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
            if not (may_fall_back and is_outage and not self.charge.tokens):
                self.fail(error)
            raise

    def reserve(self, cost: Cost) -> None:
        request = self._request
        request.service.admissions.settle(self._admission, Charge(), refund=True)
        admission = _readmit(request, self.model, self.model.priced(cost))
        # A request that is refused now has still been read, and counts.
        self._admission = _readmit(request, self.model, FREE) if admission.error else admission
        self.reserved_tokens = self._admission.reserved.most
        impossible = beyond_any_budget([state.quota for state in admission.states], cost)
        enforce(request, replace(admission, error=impossible) if impossible else admission)

    def fail(self, error: BaseException) -> None:
        self.has_failed = True
        # A key that had nothing else on the route was turned away by other keys' load alone.
        self.settle(refund=isinstance(error, Busy) and not self.queue.has_requests_of(self.key))
        is_passing = isinstance(error, RequestError) and error.retry_after
        # OpenAI's clients repeat any 5xx by themselves, which must not buy the same work twice.
        if self.reserved_tokens and (self.charge.tokens or not is_passing):
            self._request.headers["X-Should-Retry"] = "false"

    def settle(self, *, refund: bool = False) -> None:
        """Close the call, and charge what it really cost. Only the first time counts."""
        self.close()
        model, charge, cost = self.model, self.charge, 0
        if model.is_metered or model.price is not NO_CHARGE:
            self._tell(cost := self._cost())
        has_changed = (
            self.reserved_tokens or charge.tokens or cost != self._admission.reserved.money
        )
        if self.is_settled or not (has_changed or refund):
            return
        self.is_settled = True
        with deadline_paused():
            self._request.service.admissions.settle(self._admission, charge, cost, refund=refund)

    def withdraw(self) -> None:
        """Give the reservation back, for another to take its place. The reply tells of that one."""
        self.settle(refund=True)
        request = self._request
        request.charged, request.cost = None, ""
        for name in _HEADERS:
            request.headers.pop(name, None)

    def tell_reservation(self) -> None:
        """For a stream, whose headers leave before its cost is known."""
        self._request.headers.update(budget_headers(self._admission))

    def _cost(self) -> int:
        """A call that did no work costs no money, not even the price of a request."""
        model = self.model
        did_work = self.charge.tokens if model.is_metered else not self.has_failed
        return model.price.of(self.charge) if model.price and did_work else 0

    def _tell(self, cost: int) -> None:
        request, charge, reserved = self._request, self.charge, self._admission.reserved
        headers, has_price = request.headers, self.model.settings.price is not None
        if has_price:
            request.cost = headers[COST_HEADER] = money.text(cost)
        if self.model.is_metered:
            shown = money.number(cost) if has_price else UNSET
            request.charged = Charged(charge.tokens, charge.is_estimate, shown)
            headers[CHARGED_HEADER] = str(charge.tokens)
        if charge.is_estimate:
            headers[ESTIMATED_HEADER] = "true"
        more = charge.tokens - reserved.most, cost - reserved.money
        headers.update(budget_headers(self._admission, *more))


def run_with_fallback(
    request: RequestState, first: AdmittedCall, inputs: Any, stream: Stream | None
) -> tuple[AdmittedCall, Any]:
    """The request moves from route to route, and so is charged to the last one that it reaches."""
    fallbacks, call = request.service.fallbacks, first
    failure: RequestError | None = None
    for model in fallbacks.in_order(first.model, inputs):
        if call.is_settled or call.model is not model:
            call.withdraw()
            admission = _readmit(request, model, model.priced(model.cost(inputs)))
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
