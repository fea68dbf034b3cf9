"""The one way in which doorkeep calls another server.

A call is one POST: TLS is verified, and there is no redirect, retry or cookie. It has an absolute
deadline and a bounded reply, and any thread can cancel it.
"""

from doorkeep.outbound.authorities import verifying_context
from doorkeep.outbound.call import Call, CallFailed, StillWaiting
from doorkeep.outbound.destination import Destination

__all__ = ["Call", "CallFailed", "Destination", "StillWaiting", "verifying_context"]
