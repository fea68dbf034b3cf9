"""Deciding whether a call to a model goes ahead, and charging it in the same transaction."""

from functools import partial
from typing import Literal

from msgspec import Struct

from doorkeep.access import allowances, applications, ledger
from doorkeep.access.applications import Application
from doorkeep.access.database import Database, Transaction
from doorkeep.access.groups import Groups
from doorkeep.access.quota import Allowance, Standing, after_charge, beyond_any_budget, refusal_for
from doorkeep.config.service import Config
from doorkeep.errors import Refusal

_WHY_NOT = {
    "pending": "this key is waiting for the owner's approval",
    "denied": "the owner denied this key",
    "revoked": "this key was revoked",
    "expired": "this key has expired",
}


class Caller(Struct, frozen=True):
    peer: str
    # A "stranger" brought no usable credential; a "key" has yet to be looked up.
    kind: Literal["key", "token", "anonymous", "stranger"]
    key: str = ""

    def __repr__(self) -> str:
        return f"Caller({self.kind})"


class Verdict(Struct, frozen=True):
    """Returned rather than raised, since a refusal also commits: the peer is charged for it."""

    refusal: Refusal | None = None
    # The application's ID, "anonymous" or "token".
    subject: str | None = None
    # The caller's own standing first, where there is one, and after any charge.
    standings: tuple[Standing, ...] = ()
    route: str = ""
    reserved_tokens: int = 0


class _Call(Struct, frozen=True):
    caller: Caller
    route: str
    tokens: int = 0
    route_budget: int | None = None
    charging: bool = True


def unauthorized() -> Refusal:
    return Refusal("unauthorized", "send a valid credential as `Authorization: Bearer KEY`")


def not_approved(status: str) -> Refusal:
    return Refusal(f"key_{status}", _WHY_NOT[status])


def charge_all(
    transaction: Transaction, charged: list[Allowance], also_checked: list[Allowance] | None = None
) -> Refusal | None:
    """Charge one request to every allowance in `charged`, or to none."""
    standings = ledger.read_standings(transaction, charged + (also_checked or []))
    refusal = refusal_for(standings, 0)
    if refusal is None:
        for standing in standings[: len(charged)]:
            ledger.charge(transaction, standing, after_charge(standing, 0), "")
    return refusal


def turn_away(
    transaction: Transaction, config: Config, peer: str, why: Refusal, subject: str | None = None
) -> Verdict:
    """Failed credentials are charged to the peer, and get 429 once that allowance is spent."""
    spent = charge_all(transaction, [allowances.of_peer_posts(config, peer)])
    return Verdict(spent or why, subject)


class Admissions:
    def __init__(self, database: Database, config: Config) -> None:
        self._database = database
        self._config = config
        self._groups: Groups[Verdict] = Groups()
        limited = config.requests_per_minute is not None and config.access.token is None
        self._shared = [allowances.of_service(config)] if limited else []

    def admit(
        self, caller: Caller, route: str, tokens: int = 0, route_budget: int | None = None
    ) -> Verdict:
        """Check and charge one request, and reserve `tokens`. Committed when this returns."""
        return self._judge(_Call(caller, route, tokens, route_budget))

    def look(self, caller: Caller, route: str) -> Verdict:
        """Refuse as `admit` would, but charge an accepted caller nothing yet.

        `route` is empty where only the body will tell.
        """
        return self._judge(_Call(caller, route, charging=False))

    def settle(self, verdict: Verdict, tokens: int) -> None:
        """Replace a reservation by what the call really cost."""
        change = tokens - verdict.reserved_tokens

        def work(transaction: Transaction) -> None:
            transaction.lock(*[standing.allowance.subject for standing in verdict.standings])
            for standing in verdict.standings:
                ledger.adjust_tokens(transaction, standing, verdict.route, change)

        if change:
            self._database.write(work)

    def prove_writable(self) -> None:
        """Raise `StoreUnavailable` exactly when an admission would."""
        self._database.write(lambda transaction: charge_all(transaction, [allowances.READINESS]))

    def _judge(self, call: _Call) -> Verdict:
        return self._groups.run(
            call, lambda count: self._database.write(partial(self._decide, call, count))
        )

    def _decide(self, call: _Call, count: int, transaction: Transaction) -> list[Verdict]:
        """The verdicts that `count` such calls would get, one after the other."""
        config, caller = self._config, call.caller
        own = self._identify(transaction, caller, call.route)
        if isinstance(own, Allowance):
            return self._apply_allowances(transaction, call, count, own)
        why, subject = own
        if why.code == "route_not_allowed":  # the key is good, so its peer is not charged
            return [Verdict(why, subject)] * count
        return [turn_away(transaction, config, caller.peer, why, subject) for _ in range(count)]

    def _apply_allowances(
        self, transaction: Transaction, call: _Call, count: int, own: Allowance
    ) -> list[Verdict]:
        applicable = [own, *self._shared]
        if call.route_budget is not None:
            applicable.append(allowances.of_route(call.route, call.route_budget))
        if call.caller.kind == "anonymous" or self._config.limits.peer_counts_approved:
            applicable.append(allowances.of_peer_posts(self._config, call.caller.peer))
        # Like any other invalid body, an impossible one costs a request and no tokens.
        impossible = beyond_any_budget(applicable, call.tokens)
        tokens = 0 if impossible else call.tokens
        stored = standings = ledger.read_standings(transaction, applicable)
        verdicts = []
        for _ in range(count):
            refusal = refusal_for(standings, tokens)
            if refusal is None and call.charging:
                standings = [after_charge(each, tokens) for each in standings]
            verdicts.append(
                Verdict(refusal or impossible, own.subject, tuple(standings), call.route, tokens)
            )
        if standings is not stored:
            for before, after in zip(stored, standings, strict=True):
                ledger.charge(transaction, before, after, call.route)
        return verdicts

    def _identify(
        self, transaction: Transaction, caller: Caller, route: str
    ) -> Allowance | tuple[Refusal, str | None]:
        """The caller's own allowance; or why it has none, and its application's ID."""
        if caller.kind == "key" and (found := applications.find_by_key(transaction, caller.key)):
            refusal = _check_key(transaction, found, route)
            return (refusal, found.request_id) if refusal else allowances.of_key(found)
        if caller.kind == "token":
            return allowances.of_token(self._config)
        if caller.kind == "anonymous":
            return allowances.of_anonymous_callers(self._config)
        return unauthorized(), None


def _check_key(transaction: Transaction, application: Application, route: str) -> Refusal | None:
    status = application.status
    if application.last_day is not None and status != application.status_at(transaction.now()):
        applications.record_expiry(transaction, application.request_id)
        status = "expired"
    if status != "approved":
        return not_approved(status)
    names = application.route_names
    if route and names is not None and route not in names:
        return Refusal("route_not_allowed", "this key may not use this route")
    return None
