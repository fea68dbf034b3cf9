"""Deciding whether a call to a model goes ahead, and charging it in the same transaction.

Calls that arrive together share the transaction, whoever makes them. Each gets what it would have
got had they come one after the other.
"""

from functools import partial
from operator import attrgetter, sub

from msgspec.structs import replace

from doorkeep.access.clock import Clock, system_clock
from doorkeep.access.keys import applications
from doorkeep.access.keys.applications import Application
from doorkeep.access.quotas import alerts, holds, policies
from doorkeep.access.quotas.callers import Admission, Caller
from doorkeep.access.quotas.claims import Call, Claim, Claims
from doorkeep.access.quotas.daily_totals import Amounts
from doorkeep.access.quotas.group_commit import GroupCommit
from doorkeep.access.quotas.ledger import Ledger
from doorkeep.access.quotas.rejections import charge_all, reject
from doorkeep.access.quotas.rules import affordable, beyond_any_budget, quota_error
from doorkeep.access.quotas.screening import Screen
from doorkeep.access.quotas.settlement import Correction, Settlements
from doorkeep.access.shared_call import SharedCall
from doorkeep.access.stores.database import Database, Transaction
from doorkeep.config.service import Config
from doorkeep.cost import FREE, Charge, Cost

_PROBE_SECONDS = 1.0


class AdmissionControl:
    def __init__(self, database: Database, config: Config, clock: Clock = system_clock) -> None:
        self.screen = Screen(database, clock)
        self._database = database
        self._claims = Claims(config)
        self._decisions = GroupCommit(database, self._decide, attrgetter("caller"))
        self._settlements = Settlements(database)
        self._probe = SharedCall(self._write_probe, _PROBE_SECONDS)

    def admit(
        self, caller: Caller, route: str, cost: Cost = FREE, route_budget: int | None = None
    ) -> Admission:
        """Check and charge one request, and reserve `cost`. Committed when this returns."""
        return self._screened(Call(caller, route, cost, route_budget))

    def readmit(
        self, caller: Caller, route: str, cost: Cost = FREE, route_budget: int | None = None
    ) -> Admission:
        """`admit` for a request that was just refunded, and so is already counted in its minute.

        A refusal charges nothing.
        """
        return self._screened(Call(caller, route, cost, route_budget, is_readmission=True))

    def precheck(self, caller: Caller, route: str) -> Admission:
        """Refuse as `admit` would, but charge an accepted caller nothing yet.

        `route` is empty where only the body will tell.
        """
        return self._screened(Call(caller, route, charging=False))

    def settle(
        self, admission: Admission, charge: Charge, money: int = 0, *, refund: bool = False
    ) -> None:
        """Replace a reservation by what the call really cost. Retried later, if need be.

        `refund` gives the request back to its day. It stays in its minute, which bounds retries.
        """
        charged = Amounts.charged(charge, money, requests=0 if refund else 1)
        change = Amounts(*map(sub, charged, Amounts.reserved(admission.reserved)))
        if admission.hold or any(change):
            self._settlements.settle(Correction(admission, change))

    def prove_writable(self) -> None:
        """Raise `StoreUnavailable` when an admission would, or would have within a second."""
        self._probe()

    def close(self) -> None:
        self._settlements.close()

    def _write_probe(self) -> None:
        self._database.write(lambda transaction: charge_all(transaction, [policies.READINESS]))

    def _screened(self, call: Call) -> Admission:
        decide = partial(self._decisions.run, call)
        if call.is_readmission:  # A ledger knows a subject by one quota, and these have no window.
            decide = partial(self._decisions.run_apart, call, call)
        if call.caller.kind in ("token", "anonymous"):
            return decide()
        return self.screen.admit(call.caller, decide)

    def _decide(self, calls: list[Call], transaction: Transaction) -> list[Admission]:
        keys = [call.caller.key for call in calls if call.caller.kind == "key"]
        found = applications.find_by_keys(transaction, keys)
        outdated = _take_current_statuses(transaction, found)
        claims = [self._claims.of(transaction, call, found.get(call.caller.key)) for call in calls]
        quotas = [quota for claim in claims for quota in claim.quotas]
        if outdated:
            transaction.lock(*outdated, *[quota.subject for quota in quotas])
            applications.record_statuses(transaction, outdated)
        if not quotas:
            return [Admission(claim.refusal, claim.subject) for claim in claims]
        ledger = Ledger(transaction, quotas, [call.cost for call in calls])
        admissions = [_judge(ledger, claim) for claim in claims]
        ledger.store()
        return admissions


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


def _judge(ledger: Ledger, claim: Claim) -> Admission:
    call, quotas = claim.call, claim.quotas
    if claim.refusal and not quotas:
        return Admission(claim.refusal, claim.subject)
    if claim.refusal:
        return reject(ledger, quotas, claim.refusal, claim.subject)
    states, cost, impossible = ledger.states(quotas), call.cost, None
    if cost.most:
        # Like any other invalid body, an impossible one costs a request and nothing else.
        impossible = None if call.is_readmission else beyond_any_budget(quotas, cost)
        cost = FREE if impossible else cost
    if is_short := cost is not FREE and holds.is_short(states, cost):
        states = holds.with_held(ledger.transaction, states)
    granted = affordable(states, cost) if cost.output_is_flexible else cost
    error, hold = quota_error(states, granted), None
    if error is None and call.charging:
        states = ledger.charge(states, call.route, granted)
        hold = holds.add(ledger.transaction, states, granted) if granted.most else None
    elif is_short:
        alerts.note_refusal(ledger.transaction, states, granted)
    return Admission(error or impossible, claim.subject, tuple(states), call.route, granted, hold)
