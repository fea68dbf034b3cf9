"""Taking applications: as pending, or approved into a group by an invitation."""

from functools import partial

import msgspec
from msgspec import Struct

from doorkeep.access.keys import (
    api_keys,
    applicants,
    applications,
    decisions,
    idempotency,
    invitations,
)
from doorkeep.access.keys.applicants import Applicant
from doorkeep.access.keys.applications import Application
from doorkeep.access.keys.known_keys import MAX_AGE_SECONDS, wait_until_known
from doorkeep.access.quotas import policies
from doorkeep.access.quotas.callers import Admission, Caller
from doorkeep.access.quotas.rejections import charge_all, unknown_key
from doorkeep.access.quotas.screening import Purpose, Screen
from doorkeep.access.quotas.states import Quota
from doorkeep.access.shared_call import SharedCall
from doorkeep.access.stores.database import Database, Transaction
from doorkeep.config.service import Config
from doorkeep.errors import RequestError
from doorkeep.replies import Status


class Submission(Struct, frozen=True):
    applicant: Applicant
    invite: str = ""
    idempotency_key: str = ""

    def __repr__(self) -> str:
        return "Submission()"


class Receipt(Struct, frozen=True):
    request_id: str
    key: str
    status: Status
    # Whether an earlier request stored the application.
    is_repeat: bool = False


def applications_closed() -> RequestError:
    return RequestError("applications_closed", "this service is not taking applications")


class Intake:
    def __init__(self, database: Database, config: Config, screen: Screen) -> None:
        self._database = database
        self._config = config
        self._screen = screen
        # Digests. However many codes are tried, the store is asked for these only so often.
        self._open_codes: set[str] = set()
        self._refresh_codes = SharedCall(self._read_open_codes, MAX_AGE_SECONDS)

    def admit(self, peer: str, submission: Submission | None) -> Admission:
        """Charge the POST to its peer, unless it has a good code. None is for an invalid body."""
        if submission and submission.invite:
            self._refresh_codes()
            is_open = invitations.digest(submission.invite) in self._open_codes
            return Admission() if is_open else self._charge_post(peer, "call", [])
        if submission is None:
            self._refresh_codes()
            if self._open_codes:  # it may have held one, and is to hear what is wrong with it
                return self._charge_post(peer, "call", [])
        if not self._config.access.applications:
            return Admission(applications_closed())
        if submission and submission.idempotency_key:  # a repeat needs no room for one more
            return self._charge_post(peer, "call", [])
        return self._charge_post(peer, "apply", [policies.of_peer_applications(self._config, peer)])

    def apply(self, peer: str, submission: Submission) -> Receipt:
        def work(transaction: Transaction) -> Receipt:
            return _repeated(transaction, submission) or self._store(transaction, peer, submission)

        receipt = self._database.write(work, durable=True)
        if receipt.status == "approved":
            wait_until_known()
        return receipt

    def _store(self, transaction: Transaction, peer: str, submission: Submission) -> Receipt:
        if submission.invite:
            application, action = self._invited(transaction, submission.invite), "invited"
        else:
            application, action = self._pending(transaction, peer), "applied"
        if submission.idempotency_key:
            key = idempotency.new_key(transaction, msgspec.json.encode(submission))
        else:
            key = api_keys.new_key()
        applicants.insert(transaction, application.request_id, submission.applicant)
        applications.insert(transaction, application, key, action)
        return Receipt(application.request_id, key, application.status)

    def _invited(self, transaction: Transaction, code: str) -> Application:
        group = invitations.redeem(transaction, code)
        return decisions.new_approved(self._config.access, transaction.now(), {}, group)

    def _pending(self, transaction: Transaction, peer: str) -> Application:
        quota = policies.of_peer_applications(self._config, peer)
        if error := charge_all(transaction, [quota]).error:
            raise error
        return decisions.draft(self._config.access, transaction.now())

    def _charge_post(self, peer: str, purpose: Purpose, also_checked: list[Quota]) -> Admission:
        posts = policies.of_peer_posts(self._config, peer)
        decide = partial(self._database.write, lambda each: charge_all(each, [posts], also_checked))
        return self._screen.admit(Caller(peer, "unknown"), decide, purpose)

    def _read_open_codes(self) -> None:
        self._open_codes = {each.code_digest for each in self._database.read(invitations.find_open)}


def _repeated(transaction: Transaction, submission: Submission) -> Receipt | None:
    if not submission.idempotency_key:
        return None
    if not (key := idempotency.earlier_key(transaction, msgspec.json.encode(submission))):
        return None
    if found := applications.find_by_key(transaction, key):
        return Receipt(found.request_id, key, found.status_at(transaction.now()), is_repeat=True)
    error, replaced_id = unknown_key(transaction, key)
    if replaced_id:
        raise error
    return None  # a restore has removed the application
