"""Who is calling, and the answer that admission gives."""

from typing import Literal

from msgspec import Struct

from doorkeep.access.quotas.holds import Hold
from doorkeep.access.quotas.states import QuotaState
from doorkeep.cost import FREE, Cost
from doorkeep.errors import RequestError


class Caller(Struct, frozen=True):
    peer: str
    # An "unknown" caller brought no usable credential; a "key" has yet to be looked up.
    kind: Literal["key", "token", "anonymous", "unknown"]
    key: str = ""

    def __repr__(self) -> str:
        return f"Caller({self.kind})"


class Admission(Struct, frozen=True):
    """Returned rather than raised, since an error also commits: the peer is charged for it."""

    error: RequestError | None = None
    # The application's ID, "anonymous" or "token".
    subject: str | None = None
    # The caller's own state first, where there is one, and after any charge.
    states: tuple[QuotaState, ...] = ()
    route: str = ""
    # With the output limit that was granted.
    reserved: Cost = FREE
    hold: Hold | None = None
    # The error code for a credential that failed, also where the peer's 429 takes its place.
    rejection: str = ""
    # The peer's quotas, where they are what refused the call.
    spent: tuple[QuotaState, ...] = ()
