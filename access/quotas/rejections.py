"""Why a credential fails, and the charges for requests that reach no model."""

from doorkeep.access.keys import applications
from doorkeep.access.quotas import policies
from doorkeep.access.quotas.callers import Admission
from doorkeep.access.quotas.ledger import Ledger
from doorkeep.access.quotas.rules import quota_error
from doorkeep.access.quotas.states import Quota
from doorkeep.access.stores.database import Transaction
from doorkeep.config.service import Config
from doorkeep.errors import RequestError

_STATUS_MESSAGES = {
    "pending": "this key is waiting for the owner's approval",
    "denied": "the owner denied this key",
    "revoked": "this key was revoked",
    "expired": "this key has expired",
}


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
    ledger = Ledger(transaction, [quota])
    admission = reject(ledger, [quota], why, subject)
    ledger.store()
    return admission


def reject(
    ledger: Ledger, quotas: list[Quota], why: RequestError, subject: str | None
) -> Admission:
    charge = _charge_all(ledger, quotas, quotas)
    return Admission(charge.error or why, subject, rejection=why.code, spent=charge.spent)


def _charge_all(ledger: Ledger, charged: list[Quota], checked: list[Quota]) -> Admission:
    states = ledger.states(checked)
    if error := quota_error(states):
        return Admission(error, spent=tuple(states))
    ledger.charge(ledger.states(charged), policies.NO_ROUTE)
    return Admission()
