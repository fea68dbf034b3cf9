"""A text classifier behind a route."""

import logging
import threading
import time
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import msgspec

from doorkeep.config.service import Config
from doorkeep.errors import DoorkeepError, RequestError
from doorkeep.models.contract import Call, Model, Signature
from doorkeep.models.text.classifier import Query, TextClassifier
from doorkeep.models.text.loading import check_loadable, cores_per_worker
from doorkeep.models.text.settings import TextRoute, is_hub_name
from doorkeep.models.text.signature import text_signature
from doorkeep.models.text.source import NotDownloaded
from doorkeep.replies import TextScores
from doorkeep.scheduling.batching import batcher
from doorkeep.scheduling.waiting import deadline_paused, in_thread, wait_for

_log = logging.getLogger("doorkeep")

# A lazy model that failed to load is not tried again for every request.
_RETRY_SECONDS = 10


class TextModel(Model[TextRoute, Query, TextScores]):
    def __init__(self, settings: TextRoute, config: Config, given: object = None) -> None:
        super().__init__(settings, config)
        self._home = Path(config.instance)
        self._lock = threading.Lock()
        self._loading: Future[TextClassifier] | None = None
        self._retry_at = 0.0
        self._classifier = self._described_offline()

    def describe(self) -> Signature:
        request_name = self.schema_name("Request")
        return text_signature(self.settings, self._classifier, request_name, self.config.limits)

    def check(self) -> None:
        check_loadable(self.settings, self._classifier.card if self._classifier else None)

    def load(self) -> None:
        if self.settings.lazy:
            self._adopt(TextClassifier(self.settings, self._home))
        else:
            self._load_weights()

    def close(self) -> None:
        if self._classifier:
            self._classifier.close()

    def from_request(self, body: Any) -> Query:
        return Query(**msgspec.structs.asdict(body))

    def run(self, query: Query, call: Call) -> TextScores:
        until = time.monotonic() + self.settings.timeout_ms / 1000
        with deadline_paused():
            work = self._loaded_classifier(until).work(query)
            return batcher("text").run(work, call.queue, call.key, until - time.monotonic())

    def _described_offline(self) -> TextClassifier | None:
        try:
            return TextClassifier(self.settings, self._home, online=False)
        except DoorkeepError as error:
            # What is wrong with a cached copy may be fixed by the download in `load`.
            if isinstance(error, NotDownloaded) or is_hub_name(self.settings.model, self._home):
                return None
            raise

    def _adopt(self, classifier: TextClassifier) -> None:
        previous, self._classifier = self._classifier, classifier
        try:
            self.update_signature()
        except DoorkeepError:
            self._classifier = previous
            raise
        self.is_loaded = classifier.loaded is not None

    def _load_weights(self) -> TextClassifier:
        # Read afresh: a lazy route's files may have been replaced since the start.
        classifier = TextClassifier(self.settings, self._home)
        threads = self.settings.threads or cores_per_worker(self.config.server.workers)
        classifier.load(self._home / "cache", threads)
        self._adopt(classifier)
        return classifier

    def _loaded_classifier(self, until: float) -> TextClassifier:
        if self._classifier and self.is_loaded:
            return self._classifier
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

    def _load_lazily(self) -> TextClassifier:
        try:
            return self._load_weights()
        except DoorkeepError as error:
            _log.error("%s is answering 503. %s", self.settings.path, error)
            raise
        finally:
            self._retry_at = time.monotonic() + _RETRY_SECONDS
