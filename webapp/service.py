"""Everything that one loaded configuration needs while it serves."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from doorkeep.access.clock import Clock, system_clock
from doorkeep.access.housekeeping import Housekeeper, record_routes
from doorkeep.access.keys.self_service import SelfService
from doorkeep.access.quotas.admission import AdmissionControl
from doorkeep.access.stores.database import Database
from doorkeep.access.stores.opening import open_store
from doorkeep.config.secrets import read_token
from doorkeep.config.service import Config
from doorkeep.errors import ConfigError
from doorkeep.scheduling.waiting import WaitQueue
from doorkeep.webapp.endpoint import ModelRoute
from doorkeep.webapp.guards.get_limiter import GetLimiter
from doorkeep.webapp.notices import WarningLog, log_request
from doorkeep.webapp.peers import Peers
from doorkeep.webapp.request_state import RequestState

if TYPE_CHECKING:
    from doorkeep.access.keys.notifier import Notifier
    from doorkeep.models.tabular.classifier import Classifier
    from doorkeep.webapp.metrics import Metrics

# Counted apart, or twenty people behind one address would get half a page.
_FILES_PER_PAGE = 32


@dataclass(frozen=True)
class Overrides:
    """What a service gets from whoever runs it, rather than from its configuration."""

    # By route path, in place of the route's checkpoint file.
    classifiers: Mapping[str, "Classifier"] = field(default_factory=dict)
    # Where workers pool their metrics.
    metrics_folder: str | None = None
    clock: Clock = system_clock


class Service:
    """Making one touches no secret, store or weights; `open` and `load_models` do."""

    database: Database
    admissions: AdmissionControl
    self_service: SelfService

    def __init__(self, config: Config, overrides: Overrides) -> None:
        self.config = config
        self.overrides = overrides
        self.models: list[ModelRoute[Any]] = []
        self.ready = False
        self.token: str | None = None
        self.metrics_token: str | None = None
        self.metrics: Metrics | None = None
        self.notifier: Notifier | None = None
        self.warnings = WarningLog()
        self.peers = Peers(config.server.proxy_networks(), self.warnings)
        self.get_limiter = GetLimiter(config.limits.peer_gets_per_minute)
        self.page_file_limiter = GetLimiter(config.limits.peer_gets_per_minute * _FILES_PER_PAGE)
        self.wait_queue = WaitQueue(
            config.limits.queue, config.limits.queue_ms / 1000, self.count_waiting
        )
        self._resources = ExitStack()

    def open(self) -> None:
        config = self.config
        with self._closed_on_failure():
            self._read_tokens()
            self._start_notifier()
            self.database = open_store(
                config.access.database,
                Path(config.instance),
                create=True,
                wait_seconds=min(config.limits.store_wait_ms, config.limits.timeout_ms) / 1000,
                clock=self.overrides.clock,
            )
            self._resources.callback(self.database.close)
            record_routes(self.database, [route.id for route in config.routes])
            self._resources.callback(Housekeeper(self.database).stop)
        self.admissions = AdmissionControl(self.database, config)
        self.self_service = SelfService(self.database, config)

    def load_models(self) -> None:
        with self._closed_on_failure():
            for model in self.models:
                self._resources.callback(model.close)
                model.load()
        self.ready = True

    def close(self) -> None:
        self._resources.close()

    def record(self, request: RequestState, seconds: float) -> None:
        if self.config.server.request_log:
            log_request(request, seconds)
        if self.metrics:
            self.metrics.record(request, seconds)

    def count_waiting(self, change: int) -> None:
        if self.metrics:
            self.metrics.waiting.inc(change)

    @contextmanager
    def _closed_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.close()
            raise

    def _start_notifier(self) -> None:
        if self.config.access.notify_url:
            from doorkeep.access.keys.notifier import Notifier

            self.notifier = Notifier(self.config, self.warnings.throttled)
            self._resources.callback(self.notifier.close)

    def _read_tokens(self) -> None:
        config = self.config
        if config.access.token:
            self.token = read_token(config.access.token, config.instance, "access.token")
        if reference := config.server.metrics_token:
            from doorkeep.webapp.metrics import Metrics, metrics_of_all_workers

            self.metrics_token = read_token(reference, config.instance, "server.metrics_token")
            if self.metrics_token == self.token:
                raise ConfigError("server.metrics_token must differ from access.token.")
            folder = self.overrides.metrics_folder
            self.metrics = metrics_of_all_workers(folder) if folder else Metrics()
