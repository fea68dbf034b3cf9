"""Deciding whether a call to a model goes ahead, and charging it in the same transaction."""

from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from doorkeep.access.clock import Clock, system_clock
from doorkeep.access.keys import applications
from doorkeep.access.keys.applications import Application
from doorkeep.access.quotas import holds, ledger, policies
from doorkeep.access.quotas.callers import Admission, Caller
from doorkeep.access.quotas.rules import (
    Quota,
    affordable,
    after_charge,
    beyond_any_budget,
    quota_error,
)
from doorkeep.access.quotas.screening import Screen
from doorkeep.access.quotas.settlement import Correction, Settlements
from doorkeep.access.shared_call import SharedCall
from doorkeep.access.stores.database import Database, Transaction
from doorkeep.config.service import Config
from doorkeep.cost import FREE, Cost
from doorkeep.errors import RequestError
from doorkeep.scheduling.coalescing import Coalescer

_PROBE_SECONDS = 1.0
_STATUS_MESSAGES = {
    "pending": "this key is waiting for the owner's approval",
    "denied": "the owner denied this key",
    "revoked": "this key was revoked",
    "expired": "this key has expired",
}


class _Call(Struct, frozen=True):
    caller: Caller
    route: str
    cost: Cost = FREE
    route_budget: int | None = None
    charging: bool = True
    is_readmission: bool = False


def unauthorized() -> RequestError:
    return RequestError("unauthorized", "send a valid credential as `Authorization: Bearer KEY`")


def unknown_key(transaction: Transaction, key: str) -> tuple[RequestError, str | None]:
    """Why a key is no application's, and the ID of the one that it was."""
    request_id = applications.find_id_by_replaced_key(transaction, key) if key else None
    if request_id is None:
        return unauthorized(), None
    message = "this key was replaced; if you did not replace it, ask the owner to reissue it"
    return RequestError("key_replaced", message), request_id


def not_approved(status: str) -> RequestError:
    return RequestError(f"key_{status}", _STATUS_MESSAGES[status])


def charge_all(
    transaction: Transaction, charged: list[Quota], also_checked: list[Quota] | None = None
) -> Admission:
    """Charge one request to every quota in `charged`, or to none."""
    states = ledger.read_states(transaction, charged + (also_checked or []))
    if error := quota_error(states):
        return Admission(error, spent=tuple(states))
    for state in states[: len(charged)]:
        ledger.charge(transaction, state, after_charge(state, 0), "")
    return Admission()


def reject_caller(
    transaction: Transaction,
    config: Config,
    peer: str,
    why: RequestError,
    subject: str | None = None,
) -> Admission:
    """Failed credentials are charged to the peer, and get 429 once that quota is spent."""
    charge = charge_all(transaction, [policies.of_peer_posts(config, peer)])
    return Admission(charge.error or why, subject, rejection=why.code, spent=charge.spent)


class AdmissionControl:
    def __init__(self, database: Database, config: Config, clock: Clock = system_clock) -> None:
        self.screen = Screen(database, clock)
        self._database = database
        self._config = config
        self._groups: Coalescer[_Call, Admission] = Coalescer()
        self._settlements = Settlements(database)
        self._probe = SharedCall(self._write_probe, _PROBE_SECONDS)
        limited = config.requests_per_minute is not None and config.access.token is None
        self._shared = [policies.of_service(config)] if limited else []

    def admit(
        self, caller: Caller, route: str, cost: Cost = FREE, route_budget: int | None = None
    ) -> Admission:
        """Check and charge one request, and reserve `cost`. Committed when this returns."""
        return self._screened(_Call(caller, route, cost, route_budget))

    def readmit(
        self, caller: Caller, route: str, cost: Cost = FREE, route_budget: int | None = None
    ) -> Admission:
        """`admit` for a request that was just refunded, and so is already counted in its minute.

        A refusal charges nothing.
        """
        return self._screened(_Call(caller, route, cost, route_budget, is_readmission=True))

    def precheck(self, caller: Caller, route: str) -> Admission:
        """Refuse as `admit` would, but charge an accepted caller nothing yet.

        `route` is empty where only the body will tell.
        """
        return self._screened(_Call(caller, route, charging=False))

    def settle(self, admission: Admission, tokens: int, *, refund: bool = False) -> None:
        """Replace a reservation by what the call really cost. Retried later, if need be.

        `refund` gives the request back to its day. It stays in its minute, which bounds retries.
        """
        change = tokens - admission.reserved.most
        if admission.hold or change or refund:
            self._settlements.settle(Correction(admission, -refund, change))

    def prove_writable(self) -> None:
        """Raise `StoreUnavailable` when an admission would, or would have within a second."""
        self._probe()

    def close(self) -> None:
        self._settlements.close()

    def _write_probe(self) -> None:
        self._database.write(lambda transaction: charge_all(transaction, [policies.READINESS]))

    def _screened(self, call: _Call) -> Admission:
        if call.caller.kind in ("token", "anonymous"):
            return self._commit_decision(call)
        return self.screen.admit(call.caller, partial(self._commit_decision, call))

    def _commit_decision(self, call: _Call) -> Admission:
        return self._groups.run(
            call, call, lambda calls: self._database.write(partial(self._decide, call, len(calls)))
        )

    def _decide(self, call: _Call, count: int, transaction: Transaction) -> list[Admission]:
        """The admissions that `count` such calls would get, one after the other."""
        config, caller = self._config, call.caller
        own = self._identify(transaction, caller, call.route)
        if isinstance(own, Quota):
            return self._apply_quotas(transaction, call, count, own)
        why, subject = own
        if why.code == "route_not_allowed":  # the key is good, so its peer is not charged
            return [Admission(why, subject)] * count
        return [reject_caller(transaction, config, caller.peer, why, subject) for _ in range(count)]

    def _apply_quotas(
        self, transaction: Transaction, call: _Call, count: int, own: Quota
    ) -> list[Admission]:
        applicable = [own, *self._shared]
        if call.route_budget is not None:
            applicable.append(policies.of_route(call.route, call.route_budget))
        if call.caller.kind == "anonymous" or self._config.limits.peer_counts_approved:
            applicable.append(policies.of_peer_posts(self._config, call.caller.peer))
        if call.is_readmission:
            applicable = [replace(quota, per_window=None) for quota in applicable]
        stored = ledger.read_states(transaction, applicable)
        cost, impossible = FREE, None
        if wanted := call.cost.most * count:
            # Like any other invalid body, an impossible one costs a request and no tokens.
            impossible = None if call.is_readmission else beyond_any_budget(applicable, call.cost)
            cost = FREE if impossible else call.cost
            stored = [holds.with_held_tokens(transaction, each, wanted) for each in stored]
        states, admissions = stored, []
        for _ in range(count):
            granted = affordable(states, cost) if cost.output_is_flexible else cost
            error, hold = quota_error(states, granted), None
            if error is None and call.charging:
                tokens = granted.most
                states = [after_charge(each, tokens) for each in states]
                hold = holds.add(transaction, states, granted) if tokens else None
            error = error or impossible
            admissions.append(
                Admission(error, own.subject, tuple(states), call.route, granted, hold)
            )
        if states is not stored:
            for before, after in zip(stored, states, strict=True):
                ledger.charge(transaction, before, after, call.route)
        return admissions

    def _identify(
        self, transaction: Transaction, caller: Caller, route: str
    ) -> Quota | tuple[RequestError, str | None]:
        """The caller's own quota; or why it has none, and its application's ID."""
        if caller.kind == "key" and (found := applications.find_by_key(transaction, caller.key)):
            error = _check_key(transaction, found, route)
            return (error, found.request_id) if error else policies.of_key(found)
        if caller.kind == "token":
            return policies.of_token(self._config)
        if caller.kind == "anonymous":
            return policies.of_anonymous_callers(self._config)
        return unknown_key(transaction, caller.key)


def _check_key(
    transaction: Transaction, application: Application, route: str
) -> RequestError | None:
    status = application.status
    may_be_outdated = application.last_day is not None or status == "expired"
    if may_be_outdated and status != application.status_at(transaction.now()):
        status = applications.record_status(transaction, application.request_id)
    if status != "approved":
        return not_approved(status)
    names = application.route_names
    if route and names is not None and route not in names:
        return RequestError("route_not_allowed", "this key may not use this route")
    return None
