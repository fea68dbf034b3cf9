"""Deciding whether a call to a model goes ahead, and charging it in the same transaction.

Calls that arrive together share the transaction, whoever makes them. Each gets what it would have
got had they come one after the other.
"""

from collections.abc import Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from doorkeep.access.clock import Clock, system_clock
from doorkeep.access.keys import applications
from doorkeep.access.keys.applications import Application
from doorkeep.access.quotas import holds, policies
from doorkeep.access.quotas.callers import Admission, Caller
from doorkeep.access.quotas.ledger import Ledger
from doorkeep.access.quotas.rules import (
    Quota,
    affordable,
    beyond_any_budget,
    quota_error,
)
from doorkeep.access.quotas.screening import Screen
from doorkeep.access.quotas.settlement import Correction, Settlements
from doorkeep.access.shared_call import SharedCall
from doorkeep.access.stores.database import Database, LockTimeout, Transaction
from doorkeep.config.service import Config
from doorkeep.cost import FREE, Cost
from doorkeep.errors import RequestError
from doorkeep.scheduling.coalescing import Coalescer

_PROBE_SECONDS = 1.0
# Bounds how long the store is held, and how many locks and statements it has to keep.
_MAX_CALLS_TOGETHER = 64
# How long calls wait together for a lock that may concern only one of them.
_SHARED_WAIT_SECONDS = 0.1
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


class _Claim(Struct):
    """What a call is charged to: the caller's own quota first, or else that of rejections."""

    call: _Call
    quotas: list[Quota]
    subject: str | None
    refusal: RequestError | None = None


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
    checked = charged + (also_checked or [])
    ledger = Ledger(transaction, checked)
    admission = _charge_all(ledger, charged, checked)
    ledger.store()
    return admission


def reject_caller(
    transaction: Transaction,
    config: Config,
    peer: str,
    why: RequestError,
    subject: str | None = None,
) -> Admission:
    """Failed credentials are charged too, and get 429 once that quota is spent."""
    quota = policies.of_rejections(config, peer, why.code, subject)
    return _rejection(charge_all(transaction, [quota]), why, subject)


class AdmissionControl:
    def __init__(self, database: Database, config: Config, clock: Clock = system_clock) -> None:
        self.screen = Screen(database, clock)
        self._database = database
        self._config = config
        self._groups: Coalescer[_Call, Admission | None] = Coalescer(_MAX_CALLS_TOGETHER)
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
        # A ledger knows a subject by one quota, and a readmission's have no window.
        shared = None if call.is_readmission else self._groups.run(None, call, self._commit)
        admission = shared or self._groups.run(call, call, self._commit)
        assert admission
        return admission

    def _commit(self, calls: list[_Call]) -> Sequence[Admission | None]:
        """None for all if several callers met a lock, so that only its own key goes on waiting."""
        is_mixed = len(calls) > 1 and len({call.caller for call in calls}) > 1
        try:
            return self._database.write(partial(self._decide, calls, is_mixed))
        except LockTimeout:
            if is_mixed:
                return [None] * len(calls)
            raise

    def _decide(
        self, calls: list[_Call], is_mixed: bool, transaction: Transaction
    ) -> list[Admission]:
        if is_mixed:
            transaction.limit_lock_wait(_SHARED_WAIT_SECONDS)
        keys = [call.caller.key for call in calls if call.caller.kind == "key"]
        found = applications.find_by_keys(transaction, keys)
        outdated = _take_current_statuses(transaction, found)
        claims = [self._claim(transaction, call, found.get(call.caller.key)) for call in calls]
        quotas = [quota for claim in claims for quota in claim.quotas]
        if outdated:
            transaction.lock(*outdated, *[quota.subject for quota in quotas])
            for request_id in outdated:
                applications.record_status(transaction, request_id)
        if not quotas:
            return [Admission(claim.refusal, claim.subject) for claim in claims]
        ledger = Ledger(transaction, quotas)
        admissions = [_judge(ledger, claim) for claim in claims]
        ledger.store()
        return admissions

    def _claim(
        self, transaction: Transaction, call: _Call, application: Application | None
    ) -> _Claim:
        config, caller = self._config, call.caller
        if application and application.status == "approved":
            names = application.route_names
            if call.route and names is not None and call.route not in names:
                # The key is good, so its peer is not charged.
                error = RequestError("route_not_allowed", "this key may not use this route")
                return _Claim(call, [], application.request_id, error)
            own = policies.of_key(application)
        elif caller.kind == "token":
            own = policies.of_token(config)
        elif caller.kind == "anonymous":
            own = policies.of_anonymous_callers(config)
        else:
            why, subject = (
                (not_approved(application.status), application.request_id)
                if application
                else unknown_key(transaction, caller.key)
            )
            quota = policies.of_rejections(config, caller.peer, why.code, subject)
            return _Claim(call, [quota], subject, why)
        return _Claim(call, self._applicable(call, own), own.subject)

    def _applicable(self, call: _Call, own: Quota) -> list[Quota]:
        quotas = [own, *self._shared]
        if call.route_budget is not None:
            quotas.append(policies.of_route(call.route, call.route_budget))
        if call.caller.kind == "anonymous" or self._config.limits.peer_counts_approved:
            quotas.append(policies.of_peer_posts(self._config, call.caller.peer))
        if call.is_readmission:
            return [replace(quota, per_window=None) for quota in quotas]
        return quotas


def _take_current_statuses(transaction: Transaction, found: dict[str, Application]) -> list[str]:
    """Returns the IDs of those whose stored status is behind the clock."""
    outdated = []
    for key, application in found.items():
        if application.last_day is not None or application.status == "expired":
            status = application.status_at(transaction.now())
            if status != application.status:
                found[key] = replace(application, status=status)
                outdated.append(application.request_id)
    return outdated


def _judge(ledger: Ledger, claim: _Claim) -> Admission:
    call, quotas = claim.call, claim.quotas
    if claim.refusal and not quotas:
        return Admission(claim.refusal, claim.subject)
    if claim.refusal:
        return _rejection(_charge_all(ledger, quotas, quotas), claim.refusal, claim.subject)
    states, cost, impossible = ledger.states(quotas), FREE, None
    if wanted := call.cost.most:
        # Like any other invalid body, an impossible one costs a request and no tokens.
        impossible = None if call.is_readmission else beyond_any_budget(quotas, call.cost)
        cost = FREE if impossible else call.cost
        states = [holds.with_held_tokens(ledger.transaction, each, wanted) for each in states]
    granted = affordable(states, cost) if cost.output_is_flexible else cost
    error, hold = quota_error(states, granted), None
    if error is None and call.charging:
        tokens = granted.most
        states = ledger.charge(states, call.route, tokens)
        hold = holds.add(ledger.transaction, states, granted) if tokens else None
    return Admission(error or impossible, claim.subject, tuple(states), call.route, granted, hold)


def _charge_all(ledger: Ledger, charged: list[Quota], checked: list[Quota]) -> Admission:
    states = ledger.states(checked)
    if error := quota_error(states):
        return Admission(error, spent=tuple(states))
    ledger.charge(ledger.states(charged), policies.NO_ROUTE)
    return Admission()


def _rejection(charge: Admission, why: RequestError, subject: str | None) -> Admission:
    return Admission(charge.error or why, subject, rejection=why.code, spent=charge.spent)
