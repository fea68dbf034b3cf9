"""An open store with a service's rules on it, the owner's commands, and no HTTP."""

import itertools
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

from doorkeep.access.backup import transfer
from doorkeep.access.keys import decisions, group_decisions
from doorkeep.access.keys.applicants import Applicant
from doorkeep.access.keys.intake import Intake, Submission
from doorkeep.access.keys.self_service import SelfService
from doorkeep.access.quotas.admission import AdmissionControl
from doorkeep.access.quotas.callers import Caller
from doorkeep.access.stores.opening import open_store
from doorkeep.config.loading import make_config
from doorkeep.cost import Charge, Cost
from doorkeep.scheduling.waiting import RequestGreenlet
from tests.support.instance import Instance
from tests.support.site import FakeClock

PEER = "192.0.2.1"


def at_once(count, work):
    """The results of `work(number)` in so many threads, all let go together."""
    start = threading.Barrier(count)

    def run(number):
        start.wait()
        return work(number)

    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(run, range(count)))


def code(admission):
    return admission.error.code if admission.error else "ok"


def contents(database):
    def read(transaction):
        return {
            table: [*itertools.chain(*transfer.rows_of(transaction, table))]
            for table in transfer.TABLES
        }

    return database.read(read)


def record_usage(database, *rows):
    """Whole rows of the usage table, for days that no call can be made on."""

    def write(transaction):
        for row in rows:
            transaction.execute(f"INSERT INTO usage VALUES (?{', ?' * (len(row) - 1)})", row)

    database.write(write)


def start(call):
    """A greenlet that has run as far as its first wait. Its outcome is in `.outcome` at the end."""

    def run():
        try:
            greenlet.outcome = call()
        except (OSError, RuntimeError) as error:
            greenlet.outcome = error

    greenlet = RequestGreenlet(run, wake=lambda: None)
    greenlet.switch()
    return greenlet


def finish(greenlets):
    while living := [greenlet for greenlet in greenlets if not greenlet.dead]:
        for greenlet in living:
            greenlet.switch()
    return [greenlet.outcome for greenlet in greenlets]


@contextmanager
def locked(harness, subject):
    """Another host is in the middle of a transaction on `subject`."""
    holding, done = threading.Event(), threading.Event()

    def hold(transaction):
        transaction.lock(subject)
        transaction.execute(
            "UPDATE usage SET tokens = 0 WHERE subject = ? RETURNING 1", (subject,)
        ).fetchall()
        holding.set()
        done.wait()

    other = open_store(harness.location, harness.folder, create=False, wait_seconds=60)
    with closing(other), ThreadPoolExecutor(1) as thread:
        thread.submit(other.write, hold)
        try:
            assert holding.wait(60)
            yield
        finally:
            done.set()


def copy_of_format(version, folder):
    name = f"format-{version}.sqlite3"
    return shutil.copy(Path(__file__).with_name("fixtures") / name, folder / name)


class Harness(Instance):
    def __init__(self, folder, location):
        super().__init__(folder)
        self.location = location
        self.clock = FakeClock()
        self._peers = (f"peer{number}" for number in itertools.count())
        self.configure({"access": {"database": location}})
        self.open()

    def open(self, **settings):
        self.store = open_store(
            self.location, self.folder, create=True, wait_seconds=60, clock=self.clock
        )
        self.use(**settings)

    def reopen(self, wait_seconds):
        """As a service opens it: on the store's own clock."""
        self.close()
        self.store = open_store(self.location, self.folder, create=False, wait_seconds=wait_seconds)
        self.admissions = AdmissionControl(self.store, self.config)

    def close(self):
        self.store.close()

    def use(self, **settings):
        self.config = make_config(settings, self.folder)
        self.admissions = AdmissionControl(self.store, self.config, self.clock)
        self.self_service = SelfService(self.store, self.config, self.admissions.screen)
        self.intake = Intake(self.store, self.config, self.admissions.screen)

    def grant(self, name="Test", **limits):
        application, key = decisions.issue(self.store, self.config.access, Applicant(name), limits)
        return application.request_id, key

    def set_group(self, name, **limits):
        return group_decisions.set_group(self.store, self.config.access, name, limits)

    def apply(self, app_name="Field notes", contact="team@example.com", purpose="", invite=""):
        applicant = Applicant(app_name, contact, purpose)
        receipt = self.intake.apply(next(self._peers), Submission(applicant, invite))
        return receipt.request_id, receipt.key

    def admit(self, key, route="predict", tokens=0, budget=None):
        cost = Cost(0, tokens) if isinstance(tokens, int) else tokens
        return self.admissions.admit(Caller(PEER, "key", key), route, cost, budget)

    def settle(self, admission, output_tokens, **options):
        charge = Charge(output_tokens=output_tokens)
        self.admissions.settle(admission, charge, admission.reserved.price.of(charge), **options)

    def call(self, key, *arguments, **options):
        return code(self.admit(key, *arguments, **options))

    def rows(self, sql, *parameters):
        return self.store.read(lambda each: each.execute(sql, parameters).fetchall())

    def json(self, *arguments):
        return json.loads(self.owner(*arguments, "--json"))

    def error(self, *arguments):
        """The message of an `access` command that has to fail."""
        result = self.run("access", *arguments)
        assert result.exit_code != 0, result.output
        return result.stderr

    def while_stopped(self, *arguments):
        self.close()
        try:
            return self.owner(*arguments)
        finally:
            self.open()
