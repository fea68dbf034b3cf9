"""Which quotas a call to a model is charged to."""

from msgspec import Struct
from msgspec.structs import replace

from doorkeep.access.keys.applications import Application
from doorkeep.access.quotas import policies
from doorkeep.access.quotas.callers import Caller
from doorkeep.access.quotas.rejections import not_approved, unknown_key
from doorkeep.access.quotas.states import Quota
from doorkeep.access.stores.database import Transaction
from doorkeep.config.service import Config
from doorkeep.cost import FREE, Cost
from doorkeep.errors import RequestError


class Call(Struct, frozen=True):
    caller: Caller
    route: str
    cost: Cost = FREE
    route_budget: int | None = None
    charging: bool = True
    is_readmission: bool = False


class Claim(Struct):
    """What a call is charged to: the caller's own quota first, or else that of rejections."""

    call: Call
    quotas: list[Quota]
    subject: str | None
    refusal: RequestError | None = None


class Claims:
    def __init__(self, config: Config) -> None:
        self._config = config
        limited = config.requests_per_minute is not None and config.access.token is None
        self._of_everyone = [policies.of_service(config)] if limited else []

    def of(self, transaction: Transaction, call: Call, application: Application | None) -> Claim:
        config, caller = self._config, call.caller
        if application and application.status == "approved":
            return self._of_key(call, application)
        if caller.kind == "token":
            return self._with_common_quotas(call, [policies.of_token(config)])
        if caller.kind == "anonymous":
            return self._with_common_quotas(call, [policies.of_anonymous_callers(config)])
        why, subject = (
            (not_approved(application.status), application.request_id)
            if application
            else unknown_key(transaction, caller.key)
        )
        quota = policies.of_rejections(config, caller.peer, why.code, subject)
        return Claim(call, [quota], subject, why)

    def _of_key(self, call: Call, application: Application) -> Claim:
        if error := _route_error(call, application):
            # The key is good, so its peer is not charged.
            return Claim(call, [], application.request_id, error)
        quotas = [policies.of_key(application)]
        if application.group_name and (call.cost.most or call.cost.money):
            quotas.append(policies.of_group(application.group_name, application))
        return self._with_common_quotas(call, quotas)

    def _with_common_quotas(self, call: Call, quotas: list[Quota]) -> Claim:
        quotas += self._of_everyone
        if call.route_budget is not None:
            quotas.append(policies.of_route(call.route, call.route_budget))
        if call.caller.kind == "anonymous" or self._config.limits.peer_counts_approved:
            quotas.append(policies.of_peer_posts(self._config, call.caller.peer))
        if call.is_readmission:
            quotas = [replace(quota, per_window=None) for quota in quotas]
        return Claim(call, quotas, quotas[0].subject)


def _route_error(call: Call, application: Application) -> RequestError | None:
    names = application.route_names
    if call.route and names is not None and call.route not in names:
        return RequestError("route_not_allowed", "this key may not use this route")
    if call.cost.price is None and (application.budget, application.shared_budget) != (None, None):
        message = "this key has a budget of money, and the owner has set no price for this route"
        return RequestError("route_not_priced", message)
    return None
