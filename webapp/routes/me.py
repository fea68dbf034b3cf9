"""/v1/me: a key's status, its limits, and what is left of them."""

from wsgiref.types import WSGIApplication

from msgspec import UNSET, Struct, UnsetType

from doorkeep.access.clock import seconds_until
from doorkeep.access.keys.applications import Application
from doorkeep.access.quotas import budgets
from doorkeep.access.quotas.budgets import Unit
from doorkeep.access.quotas.states import QuotaState, left
from doorkeep.config.service import Config
from doorkeep.money import Period
from doorkeep.replies import Status
from doorkeep.webapp.endpoint import Endpoint, Operation
from doorkeep.webapp.guards.rate_headers import rate_headers
from doorkeep.webapp.request_state import current_request
from doorkeep.webapp.responses import json_reply
from doorkeep.webapp.service import Service


class KeyLimits(Struct):
    """`tokens` and `budget` are the key's own or its group's, whichever has less left."""

    rpm: int
    daily: int
    tokens: int
    budget: float | UnsetType = UNSET


class Resets(Struct):
    """Seconds until the rolling minute gains room, and until the UTC day and the budget's end."""

    minute: int
    day: int
    budget: int | UnsetType | None = UNSET


class Budget(Struct):
    """A group's members all use a `shared` one. Calls in flight have reserved `held` of `used`."""

    unit: Unit
    shared: bool
    per: Period
    limit: float
    used: float
    held: float
    remaining: float
    resets_in: int | None


class Me(Struct):
    """`routes` is null when the key may use every route, and `expires` when it does not expire."""

    request_id: str
    app_name: str
    status: Status
    limits: KeyLimits
    remaining: KeyLimits
    resets_in: Resets
    routes: list[str] | None
    expires: str | None
    group: str | None
    budgets: list[Budget]
    tokens_held: int
    currency: str
    owner_contact: str | None


def me(service: Service) -> Endpoint:
    def view() -> WSGIApplication:
        request = current_request()
        own, applicant, states = service.self_service.state(request.caller)
        request.key_id = own.request_id
        reply = _reply(service.config, own, applicant.app_name, states)
        return json_reply(reply, headers=rate_headers(states[0]))

    operation = Operation(summary="Your key's status and what is left", tag="Keys", reply=Me)
    return Endpoint("/v1/me", "GET", "/v1/me", view, lambda: operation)


def _reply(config: Config, own: Application, app_name: str, states: list[QuotaState]) -> Me:
    state, found = states[0], budgets.in_states(states)
    now, tokens = state.now, budgets.binding(found, "tokens")
    assert tokens
    requests_left = left(own.rpm, state.in_window), left(own.daily, state.requests_today)
    minute = seconds_until(state.window_frees_at, now) if state.in_window else 0
    reply = Me(
        request_id=own.request_id,
        app_name=app_name,
        status=own.status_at(now),
        limits=KeyLimits(own.rpm, own.daily, tokens.limit),
        remaining=KeyLimits(*requests_left, tokens.remaining),
        resets_in=Resets(minute, seconds_until(state.day_ends_at, now)),
        routes=own.route_names,
        expires=own.expires,
        group=own.group_name,
        budgets=[*map(_shown, found)],
        tokens_held=state.tokens_held,
        currency=config.currency,
        owner_contact=config.owner_contact,
    )
    if binding := budgets.binding(found, "money"):
        shown = _shown(binding)
        reply.limits.budget, reply.remaining.budget = shown.limit, shown.remaining
        reply.resets_in.budget = shown.resets_in
    return reply


def _shown(budget: budgets.Budget) -> Budget:
    limit, used, held, remaining = map(budget.number, budget.amounts)
    seconds = None if budget.resets_at is None else seconds_until(budget.resets_at, budget.now)
    return Budget(
        budget.unit, budget.is_shared, budget.period, limit, used, held, remaining, seconds
    )
