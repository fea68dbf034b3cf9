"""The money that a client's calls have cost, as their replies tell it."""

import re
import threading
from collections.abc import Mapping
from decimal import Decimal

_AMOUNT = re.compile(r"[0-9]{1,12}\.[0-9]{1,9}")


class Spending:
    def __init__(self) -> None:
        self.total = Decimal(0)
        self.remaining: Decimal | None = None
        self._lock = threading.Lock()

    def note(self, headers: Mapping[str, str]) -> None:
        with self._lock:
            if _AMOUNT.fullmatch(cost := headers.get("X-Cost", "")):
                self.total += Decimal(cost)
            if _AMOUNT.fullmatch(remaining := headers.get("X-Budget-Remaining", "")):
                self.remaining = Decimal(remaining)
