"""Everything that one loaded configuration needs while it serves."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import TYPE_CHECKING, NoReturn

from doorkeep.access.clock import Clock, system_clock
from doorkeep.access.housekeeping import Housekeeper, record_routes
from doorkeep.access.keys.intake import Intake
from doorkeep.access.keys.self_service import SelfService
from doorkeep.access.quotas.admission import AdmissionControl
from doorkeep.access.quotas.policies import UNAPPROVED_KEY
from doorkeep.access.stores.database import Database, StoreUnavailable
from doorkeep.access.stores.opening import open_service_store
from doorkeep.config.secrets import read_token
from doorkeep.config.section import Route
from doorkeep.config.service import Config
from doorkeep.errors import ConfigError, DoorkeepError
from doorkeep.models.contract import AnyModel
from doorkeep.registry import KINDS
from doorkeep.scheduling.fair_queue import QueueLimits
from doorkeep.scheduling.scheduler import Scheduler
from doorkeep.webapp.fallback import Fallbacks
from doorkeep.webapp.get_limiter import GetLimiter
from doorkeep.webapp.peers import Peers
from doorkeep.webapp.warning_log import WarningLog

if TYPE_CHECKING:
    from doorkeep.access.keys.notifier import Notifier
    from doorkeep.webapp.metrics import Metrics

# Counted apart, or twenty people behind one address would get half a page.
_FILES_PER_PAGE = 64


@dataclass(frozen=True)
class Overrides:
    """What a service gets from whoever runs it, rather than from its configuration."""

    # By route path: models from the owner's Python program, in place of files.
    in_memory: Mapping[str, object] = field(default_factory=dict)
    # Where workers pool their metrics.
    metrics_folder: str | None = None
    clock: Clock = system_clock
    # The `access.database` that is being served already, and so must not be created again.
    served_database: str | None = None
    # A worker hands the same overrides to each configuration that it loads.
    scheduler: Scheduler = field(default_factory=Scheduler)


@dataclass(frozen=True)
class _Store:
    database: Database
    admissions: AdmissionControl
    self_service: SelfService
    intake: Intake


class Service:
    """Making one touches no secret, store or weights; `open` and `load_models` do."""

    def __init__(self, config: Config, overrides: Overrides) -> None:
        self.config = config
        self.overrides = overrides
        self.models_by_kind = {
            kind: [self._create_model(kind, route) for route in routes]
            for kind, routes in config.routes_by_kind.items()
            if routes
        }
        self.models = [model for models in self.models_by_kind.values() for model in models]
        self.queues = {
            model.name: overrides.scheduler.queue(kind, model.name)
            for kind, models in self.models_by_kind.items()
            for model in models
        }
        self.fallbacks = Fallbacks(self.models, overrides.clock)
        self.ready = False
        self.token: str | None = None
        self.metrics_token: str | None = None
        self.metrics: Metrics | None = None
        self.notifier: Notifier | None = None
        self.warnings = WarningLog()
        self.peers = Peers(config.server.proxy_networks(), self.warnings)
        self.get_limiter = GetLimiter(config.limits.peer_gets_per_minute)
        self.key_get_limiter = GetLimiter(config.limits.peer_gets_per_minute, holder=UNAPPROVED_KEY)
        self.page_file_limiter = GetLimiter(config.limits.peer_gets_per_minute * _FILES_PER_PAGE)
        self._store: _Store | None = None
        self._store_failure = "The store of keys has not been opened."
        self._resources = ExitStack()

    @property
    def has_store(self) -> bool:
        return self._store is not None

    @property
    def database(self) -> Database:
        return (self._store or self._no_store()).database

    @property
    def admissions(self) -> AdmissionControl:
        return (self._store or self._no_store()).admissions

    @property
    def self_service(self) -> SelfService:
        return (self._store or self._no_store()).self_service

    @property
    def intake(self) -> Intake:
        return (self._store or self._no_store()).intake

    def open(self, *, store_may_be_down: bool = False) -> None:
        with self._closed_on_failure():
            self._read_tokens()
            self._start_notifier()
            self.try_store() if store_may_be_down else self._open_store()

    def try_store(self) -> None:
        """Until this succeeds, whatever needs the store gets 503."""
        try:
            self._open_store()
        except DoorkeepError as error:
            self._store_failure = str(error)
            self.warnings.throttled("store", f"Requests are getting 503. {error}")

    def load_models(self) -> None:
        with self._closed_on_failure():
            for model in self.models:
                self._resources.callback(model.close)
                model.load()
        # Only now, so that a reload that fails changes nothing.
        for model in self.models:
            self.queues[model.name].set_limits(self._queue_limits(model))
        self.ready = True

    def close(self) -> None:
        self._resources.close()

    def _open_store(self) -> None:
        config = self.config
        create = config.access.database != self.overrides.served_database
        database = open_service_store(config, self.overrides.clock, create=create)
        with ExitStack() as opened:
            opened.callback(database.close)
            record_routes(database, [route.id for route in config.routes])
            opened.callback(Housekeeper(database).stop)
            self._resources.push(opened.pop_all())
        admissions = AdmissionControl(database, config, self.overrides.clock)
        self._resources.callback(admissions.close)
        self_service = SelfService(database, config, admissions.screen)
        intake = Intake(database, config, admissions.screen)
        self._store = _Store(database, admissions, self_service, intake)
        self._start_budget_notifier(database)

    def _no_store(self) -> NoReturn:
        raise StoreUnavailable(self._store_failure)

    def _create_model(self, kind: str, route: Route) -> AnyModel:
        given = self.overrides.in_memory.get(route.path)
        model: AnyModel = resolve_name(KINDS[kind].model)(route, self.config, given)
        model.update_signature()
        return model

    def _queue_limits(self, model: AnyModel) -> QueueLimits:
        limits = self.config.limits
        seconds = model.max_wait_ms / 1000
        # Not a method of this service: a queue outlives it, and would keep its weights in memory.
        count_waiting = self.metrics.waiting.inc if self.metrics else lambda _: None
        return QueueLimits(model.slots, limits.queue, seconds, count_waiting)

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

    def _start_budget_notifier(self, database: Database) -> None:
        if self.notifier:
            from doorkeep.access.quotas.budget_notifier import BudgetNotifier

            webhook, warn = self.notifier.webhook, self.warnings.throttled
            self._resources.callback(BudgetNotifier(database, self.config, webhook, warn).close)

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
