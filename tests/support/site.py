"""The app in this process, behind Flask's test client, on a clock that the test moves."""

from datetime import UTC, datetime

from doorkeep.access.clock import SECOND
from doorkeep.config.loading import load_config
from doorkeep.webapp.factory import started_app
from doorkeep.webapp.service import Overrides
from tests.support.instance import ServedInstance, bearer


class FakeClock:
    """Starts at noon, UTC, on the real day, since the owner's commands use the real clock."""

    def __init__(self):
        noon = datetime.now(UTC).replace(hour=12, minute=0, second=0, microsecond=0)
        self.now = int(noon.timestamp()) * SECOND

    def __call__(self):
        return self.now

    def advance(self, seconds):
        self.now += round(seconds * SECOND)


class Site(ServedInstance):
    def start(self):
        self.clock = FakeClock()
        self.app = started_app(load_config(self.folder), Overrides(clock=self.clock))
        self.service = self.app.service
        self.client = self.app.test_client()
        return self

    def request(self, method, path, key=None, *, source="127.0.0.1", headers=None, **options):
        headers = {**(bearer(key) if key else {}), **(headers or {})}
        environ = {"REMOTE_ADDR": source}
        return self.client.open(
            path, method=method, headers=headers, environ_base=environ, **options
        )
