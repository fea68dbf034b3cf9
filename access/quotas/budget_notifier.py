"""Telling the owner's webhook when a shared budget is nearly spent, and when it is spent."""

import logging
import threading
from collections.abc import Callable
from functools import partial

from doorkeep.access.clock import DAY, day_text
from doorkeep.access.keys import groups
from doorkeep.access.keys.webhook import Webhook, inert
from doorkeep.access.quotas import alerts
from doorkeep.access.quotas.alerts import Alert
from doorkeep.access.stores.database import Database, StoreUnavailable
from doorkeep.config.service import Config

_log = logging.getLogger("doorkeep")

CHECK_SECONDS = 1.0
RETRY_SECONDS = 60.0
_CLOSING_SECONDS = 1


def message(config: Config, alert: Alert) -> str:
    budget = alert.budget
    group = inert(groups.name_in(budget.subject))
    state = "is spent" if alert.percent == alerts.SPENT else f"has passed {alert.percent}%"
    used = budget.text(budget.used - budget.held)
    ends = budget.resets_at
    outlook = f"It starts afresh on {day_text(ends // DAY)}." if ends else "It does not renew."
    return (
        f"The shared budget of the group {group} at {inert(config.title)} {state}: "
        f"{used} of {budget.describe(config.currency)}. {outlook}"
    )


class BudgetNotifier:
    """It reads the store from a thread of its own, and so costs a request nothing."""

    def __init__(
        self, database: Database, config: Config, webhook: Webhook, warn: Callable[[str, str], None]
    ) -> None:
        self._database = database
        self._config = config
        self._webhook = webhook
        self._warn = warn
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="budget-notifier", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stopped.set()
        self._thread.join(_CLOSING_SECONDS)
        if self._thread.is_alive():
            self._webhook.cancel()

    def _run(self) -> None:
        pause = CHECK_SECONDS
        while not self._stopped.wait(pause):
            try:
                due = self._database.read(alerts.find_due)
                pause = CHECK_SECONDS if all(map(self._announce, due)) else RETRY_SECONDS
            except StoreUnavailable as error:
                _log.debug("The check of shared budgets is postponed: %s", error)

    def _announce(self, alert: Alert) -> bool:
        """False if the webhook failed. Only a message that certainly was lost is sent again."""
        claim = partial(alerts.claim, alert=alert)
        if self._stopped.is_set() or not self._database.write(claim, durable=True):
            return True
        if failure := self._webhook.post(message(self._config, alert)):
            about = f"the budget of {alert.budget.subject}"
            self._warn("notifier", f"access.notify_url was not told of {about}: {failure.reason}.")
            if failure.is_certain:
                self._database.write(partial(alerts.release, alert=alert))
        return failure is None
