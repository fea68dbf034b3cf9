"""The view of every path that calls a model: admit, decode, reserve, run, settle, encode.

The blueprint's guard has admitted the caller by the time `_infer` runs.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any
from wsgiref.types import WSGIApplication

from doorkeep.access.quotas.callers import Admission
from doorkeep.access.quotas.policies import NO_ROUTE
from doorkeep.cost import FREE, Cost
from doorkeep.errors import RequestError
from doorkeep.models.contract import AnyModel
from doorkeep.webapp.endpoint import Endpoint, Operation
from doorkeep.webapp.formats.adapter import Adapter, Decoded, Stream
from doorkeep.webapp.guards.credentials import enforce
from doorkeep.webapp.guards.rate_headers import BUDGET_REMAINING, TOKENS_REMAINING
from doorkeep.webapp.inference.admitted_call import (
    CHARGED_HEADER,
    COST_HEADER,
    ESTIMATED_HEADER,
    AdmittedCall,
    run_with_fallback,
)
from doorkeep.webapp.request_state import RequestState, current_request
from doorkeep.webapp.responses import stream_reply

_FINGERPRINT = "X-Model-Fingerprint"
_MODEL_USED = "X-Model-Used"
_METERED_HEADERS = {
    _MODEL_USED: "The route that answered.",
    CHARGED_HEADER: "What the call cost. A stream tells this in its last event, as `charged`.",
    ESTIMATED_HEADER: "`true` if that cost is an estimate.",
    TOKENS_REMAINING: "The day's tokens that are left, in the budget that has the fewest.",
}
_PRICED_HEADERS = {
    COST_HEADER: "What the call cost in money.",
    BUDGET_REMAINING: "The money that is left: the key's or its group's, whichever is less.",
}


def inference_endpoint(path: str, adapter: Adapter, model: AnyModel | None = None) -> Endpoint:
    """Without `model`, the body names one of the adapter's."""
    name = model.name if model else path
    view, describe = partial(_infer, adapter), partial(_describe, adapter)
    return Endpoint(
        name, "POST", path, view, describe, adapter.format.takes_query, adapter.format, model
    )


def _infer(adapter: Adapter) -> WSGIApplication:
    request = current_request()
    inputs, stream = _decode(request, adapter)
    model = request.model
    assert model
    if not adapter.runs_model:
        _charge(request, FREE)
        return adapter.reply(request, inputs)
    admission = request.admission or _charge(request, model.priced(model.cost(inputs)))
    call = AdmittedCall(request, admission, model)
    if pinned := request.environ.get("HTTP_X_MODEL_FINGERPRINT"):
        call.check_model = partial(_require_fingerprint, request, pinned)
    if model.fallback and not pinned:
        call, output = run_with_fallback(request, call, inputs, stream)
    else:
        output = call.run(inputs, stream)
    model = call.model
    if fingerprint := model.signature.fingerprint:
        request.headers[_FINGERPRINT] = fingerprint
    if model.is_metered:
        request.headers[_MODEL_USED] = model.name
    if stream:
        return _streamed(stream, output, call)
    call.settle()
    return adapter.reply(request, output)


def _decode(request: RequestState, adapter: Adapter) -> Decoded:
    """On every route and in every format, an invalid body costs a request."""
    try:
        if pinned := request.environ.get("HTTP_X_MODEL_FINGERPRINT"):
            return _decode_if_pinned(request, adapter, pinned)
        return adapter.decode(request)
    except RequestError:
        if request.admission is None:
            _charge(request, FREE)
        raise


def _decode_if_pinned(request: RequestState, adapter: Adapter, pinned: str) -> Decoded:
    try:
        decoded = adapter.decode(request)
    except RequestError:  # A body that suits the pinned model may be invalid for its successor.
        _require_fingerprint(request, pinned)
        raise
    _require_fingerprint(request, pinned)
    return decoded


def _require_fingerprint(request: RequestState, pinned: str) -> None:
    current = request.model.signature.fingerprint if request.model else None
    if current not in (None, pinned):
        message = f"the route's model is not the one that {_FINGERPRINT} names"
        raise RequestError("model_changed", message, headers={_FINGERPRINT: str(current)})


def _charge(request: RequestState, cost: Cost) -> Admission:
    """One request, and a reservation of `cost`."""
    admit, model = request.service.admissions.admit, request.model
    if model is None:
        return enforce(request, admit(request.caller, NO_ROUTE))
    request.route = model.name
    budget = model.daily_tokens if cost.most else None
    return enforce(request, admit(request.caller, model.name, cost, budget))


def _streamed(stream: Stream, events: Iterator[Any], call: AdmittedCall) -> WSGIApplication:
    def settled_at_their_end() -> Iterator[Any]:
        """So that a caller who has seen the stream end also sees what it cost."""
        try:
            yield from events
        finally:
            call.settle()

    call.tell_reservation()
    return stream_reply(stream.encode(settled_at_their_end()), stream.content_type, call.settle)


def _describe(adapter: Adapter) -> Operation:
    operation = replace(adapter.describe(), models=adapter.models)
    if not adapter.runs_model:
        return operation
    errors = [*operation.errors, "busy", "model_changed"]
    for model in adapter.models:
        errors += model.signature.errors
        errors += ["token_budget_exceeded"] if model.is_metered else []
        errors += ["budget_exceeded"] if model.settings.price else []
        errors += ["route_not_priced"] if model.price is None else []
    headers = {**operation.reply_headers, _FINGERPRINT: "Changes whenever the model does."}
    if any(model.is_metered for model in adapter.models):
        headers |= _METERED_HEADERS
    if any(model.settings.price for model in adapter.models):
        headers |= _PRICED_HEADERS
    pin = {_FINGERPRINT: "Have only the model with this fingerprint answer, or get a 409."}
    return replace(operation, errors=tuple(errors), request_headers=pin, reply_headers=headers)
