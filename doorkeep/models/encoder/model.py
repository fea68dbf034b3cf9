"""The life of an encoder behind a route: described at once, and loaded then or on first use."""

import logging
import threading
import time
from abc import abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from doorkeep.config.service import Config
from doorkeep.errors import DoorkeepError, RequestError
from doorkeep.models.contract import Call, Input, Model, Output
from doorkeep.models.encoder.runtime import cores_per_worker
from doorkeep.models.encoder.settings import EncoderRoute, is_hub_name
from doorkeep.models.encoder.source import NotDownloaded
from doorkeep.scheduling.batching import Work, batcher
from doorkeep.scheduling.waiting import deadline_paused, in_thread, wait_for

_log = logging.getLogger("doorkeep")

# A lazy model that failed to load is not tried again for every request.
_RETRY_SECONDS = 10


class Loadable(Protocol):
    @property
    def loaded(self) -> object | None: ...

    def load(self, cache: Path, threads: int) -> None: ...

    def close(self) -> None: ...


Settings = TypeVar("Settings", bound=EncoderRoute)
Pipeline = TypeVar("Pipeline", bound=Loadable)
T = TypeVar("T")


class EncoderModel(Model[Settings, Input, Output], Generic[Settings, Pipeline, Input, Output]):
    # None for a Hub model that has not been downloaded yet.
    pipeline: Pipeline | None

    def __init__(self, settings: Settings, config: Config, given: object = None) -> None:
        super().__init__(settings, config)
        self.home = Path(config.instance)
        self._lock = threading.Lock()
        self._loading: Future[Pipeline] | None = None
        self._retry_at = 0.0
        self.pipeline = self._described_offline()

    @abstractmethod
    def read_pipeline(self, *, online: bool) -> Pipeline:
        """Reads no weights. Unless `online`, a Hub model outside the cache is `NotDownloaded`."""

    def load(self) -> None:
        if self.settings.lazy:
            self._adopt(self.read_pipeline(online=True))
        else:
            self._load_weights()

    def close(self) -> None:
        if self.pipeline:
            self.pipeline.close()

    @contextmanager
    def turns(self, call: Call) -> Iterator[tuple[Pipeline, Callable[[Work[Any, Any]], Any]]]:
        """The loaded pipeline, and what runs its work, all within the route's `timeout_ms`.

        All encoders of a process take turns, since each pass uses all of its cores.
        """
        until = time.monotonic() + self.settings.timeout_ms / 1000

        def run_in_turn(work: Work[Any, T]) -> T:
            return batcher("encoders").run(work, call.queue, call.key, until - time.monotonic())

        with deadline_paused():
            pipeline = self._loaded_pipeline(until)
            if call.check_model:
                call.check_model()
            yield pipeline, run_in_turn

    def _described_offline(self) -> Pipeline | None:
        try:
            return self.read_pipeline(online=False)
        except DoorkeepError as error:
            # What is wrong with a cached copy may be fixed by the download in `load`.
            if isinstance(error, NotDownloaded) or is_hub_name(self.settings.model, self.home):
                return None
            raise

    def _adopt(self, pipeline: Pipeline) -> None:
        previous, self.pipeline = self.pipeline, pipeline
        try:
            self.update_signature()
        except DoorkeepError:
            self.pipeline = previous
            raise
        self.is_loaded = pipeline.loaded is not None

    def _load_weights(self) -> Pipeline:
        # Read afresh: a lazy route's files may have been replaced since the start.
        pipeline = self.read_pipeline(online=True)
        threads = self.settings.threads or cores_per_worker(self.config.server.workers)
        pipeline.load(self.home / "cache", threads)
        self._adopt(pipeline)
        return pipeline

    def _loaded_pipeline(self, until: float) -> Pipeline:
        if self.pipeline and self.is_loaded:
            return self.pipeline
        with self._lock:
            if self._loading is None or (
                self._loading.done() and time.monotonic() > self._retry_at
            ):
                self._loading = in_thread(self._load_lazily)
            loading = self._loading
        try:
            return wait_for(loading, until - time.monotonic(), abandon_on_stop=True)
        except DoorkeepError:
            message = "the model could not be loaded; the service's log says why"
            raise RequestError("unavailable", message, retry_after=_RETRY_SECONDS) from None

    def _load_lazily(self) -> Pipeline:
        try:
            return self._load_weights()
        except DoorkeepError as error:
            _log.error("%s is answering 503. %s", self.settings.path, error)
            raise
        finally:
            self._retry_at = time.monotonic() + _RETRY_SECONDS
