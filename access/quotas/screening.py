"""Keeping a flood of bad credentials away from the store, while approved keys go straight to it.

Other calls reach the store one at a time for each sender, which is a key that may yet be approved,
or else the peer. Once the store has found the sender's quota spent, they are refused from memory
until that quota has room again.
"""

from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple, TypeVar

from msgspec.structs import replace

from doorkeep.access.clock import SECOND, Clock
from doorkeep.access.keys import api_keys
from doorkeep.access.keys.known_keys import KnownKeys
from doorkeep.access.quotas.callers import Admission, Caller
from doorkeep.access.quotas.pacing import Pacer
from doorkeep.access.quotas.policies import STATUS_BY_REJECTION
from doorkeep.access.quotas.rules import blocked_until, quota_error
from doorkeep.access.quotas.states import QuotaState
from doorkeep.access.quotas.turns import Turns
from doorkeep.access.stores.database import Database
from doorkeep.errors import RequestError

T = TypeVar("T")
# Each has other quotas, and so other refusals.
Purpose = Literal["call", "apply", "read"]
_Name = tuple[Purpose, str]

_MAX_REFUSALS = 20_000
# The store is asked again after this long, since its clock may not be ours.
_MAX_REFUSAL_AGE = 60 * SECOND


class _Refusal(NamedTuple):
    states: tuple[QuotaState, ...]
    # By our own clock.
    noted_at: int

    def error_at(self, own_now: int) -> RequestError | None:
        age = own_now - self.noted_at
        now = self.states[0].now + age
        if not 0 <= age < _MAX_REFUSAL_AGE or now >= blocked_until(self.states):
            return None
        return quota_error([replace(state, now=now) for state in self.states])


class Screen:
    def __init__(self, database: Database, clock: Clock) -> None:
        self.keys = KnownKeys(database)
        self._clock = clock
        self._pacer = Pacer()
        self._refusals: OrderedDict[_Name, _Refusal] = OrderedDict()
        self._turns = Turns()

    def admit(
        self,
        caller: Caller,
        decide: Callable[[], Admission],
        purpose: Purpose = "call",
        *,
        approved: bool = True,
    ) -> Admission:
        """What `decide` says, or would say. `approved` is whether it takes approved keys only."""
        if self.keys.has(caller.key, approved=approved):
            admission = decide()
            if admission.rejection:
                self._learn(caller, purpose, admission)
            return admission

        def decide_and_learn() -> Admission:
            admission = self._learn(caller, purpose, decide())
            if caller.key and approved and not admission.rejection:
                self.keys.note(caller.key, "approved")
            return admission

        try:
            return self.in_turn(caller, decide_and_learn, purpose, approved=approved)
        except RequestError as error:
            return Admission(error)

    def in_turn(
        self, caller: Caller, work: Callable[[], T], purpose: Purpose, *, approved: bool = True
    ) -> T:
        """Run `work` when the store has no other doubtful call of this sender, or raise a 429."""
        name = purpose, self.sender(caller)
        is_known = partial(self.keys.look_up, caller.key, approved=approved)
        if not (error := self._refusal(name)):
            if self._turns.is_taken(name) and is_known():
                return work()
            with self._turns.take(name):
                if not (error := self._refusal(name)):
                    return work()
        if is_known():
            return work()
        if name != (purpose, self.sender(caller)):  # the look-up has learned of a new application
            return self.in_turn(caller, work, purpose, approved=approved)
        self._pacer.hold(caller.peer)
        raise error

    def sender(self, caller: Caller) -> str:
        """Who answers for a call without an approved key, by what is in memory."""
        return api_keys.digest(caller.key) if self.keys.is_unapproved(caller.key) else caller.peer

    def _refusal(self, name: _Name) -> RequestError | None:
        refusal = self._refusals.get(name)
        return refusal.error_at(self._clock()) if refusal else None

    def _learn(self, caller: Caller, purpose: Purpose, admission: Admission) -> Admission:
        if admission.rejection:
            self.keys.note(caller.key, STATUS_BY_REJECTION.get(admission.rejection))
        if admission.spent:
            name = purpose, self.sender(caller)
            self._refusals.pop(name, None)
            self._refusals[name] = _Refusal(admission.spent, self._clock())
            if len(self._refusals) > _MAX_REFUSALS:
                self._refusals.popitem(last=False)
        return admission
