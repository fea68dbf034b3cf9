"""The text route."""

import logging
import threading
import time
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import msgspec
from flask import Response

from doorkeep.config.text import MIN_WINDOW, TextRoute, is_hub_name
from doorkeep.errors import DoorkeepError, RequestError
from doorkeep.models.text.classifier import Query, TextClassifier
from doorkeep.models.text.loading import cores_per_worker
from doorkeep.models.text.scoring import TextScores
from doorkeep.models.text.source import NotDownloaded
from doorkeep.scheduling.waiting import deadline_paused, in_thread, wait_for
from doorkeep.webapp.bodies import read_json
from doorkeep.webapp.endpoint import ModelRoute, Operation
from doorkeep.webapp.replies import json_reply
from doorkeep.webapp.request_state import current_request
from doorkeep.webapp.routes.examples import check_example
from doorkeep.webapp.routes.text_body import example_body, text_body
from doorkeep.webapp.service import Service

_log = logging.getLogger("doorkeep")

# A lazy model that failed to load is not tried again for every request.
_RETRY_SECONDS = 10
_CAUTION = (
    "Cut-offs are tuned for short passages, so the labels and summaries of a long text are a guide "
    "to it, not a verdict on it: read the windows."
)


class TextModel(ModelRoute[TextRoute]):
    kind = "text"

    def __init__(self, settings: TextRoute, service: Service) -> None:
        super().__init__(settings, service)
        self._home = Path(service.config.instance)
        self._lock = threading.Lock()
        self._loading: Future[TextClassifier] | None = None
        self._retry_at = 0.0
        self._adopt(self._described_offline())

    @property
    def loaded(self) -> bool:
        return self._classifier is not None and self._classifier.loaded is not None

    def load(self) -> None:
        if self.settings.lazy:
            self._adopt(TextClassifier(self.settings, self._home))
        else:
            self._load_weights()

    def close(self) -> None:
        if self._classifier:
            self._classifier.close()

    def respond(self) -> Response:
        body = read_json(current_request(), self._decoder, limit=self.settings.body_limit)
        until = time.monotonic() + self.settings.timeout_ms / 1000
        with deadline_paused():
            classifier = self._loaded_classifier(until)
            job = classifier.submit(Query(**msgspec.structs.asdict(body)))
            try:
                if not job.started.done():
                    self.service.wait_queue.wait(job.started)
                reading = wait_for(job.result, until - time.monotonic())
            finally:
                job.cancel()
        return json_reply(reading, 200, {"X-Model-Fingerprint": self._fingerprint or ""})

    def listing(self) -> dict[str, Any]:
        route, classifier = self.settings, self._classifier
        scorer = classifier and classifier.card.scorer
        loaded = classifier and classifier.loaded
        return {
            "fingerprint": self._fingerprint,
            "labels": scorer and scorer.labels,
            "activation": scorer and scorer.activation,
            "thresholds": scorer and scorer.thresholds_by_label,
            "target": route.target_template is not None,
            "runtime": loaded and loaded.runtime_name,
            "device": route.device,
            "precision": loaded.precision if loaded else route.precision,
            "window_size": classifier and classifier.card.window_size,
            "overlap": route.overlap,
            "limits": {
                "min_window_size": MIN_WINDOW,
                "max_window_size": classifier and classifier.card.max_window,
                "max_windows": route.max_windows,
                "max_characters": route.max_characters,
                "body_bytes": min(route.body_limit, self.service.config.limits.body_bytes),
            },
        }

    def describe(self) -> Operation:
        route, classifier = self.settings, self._classifier
        scored = "Each window that mentions the target" if route.target_template else "Each window"
        labels = f" for: {', '.join(classifier.card.scorer.labels)}" if classifier else ""
        return Operation(
            summary=f"Score a text with {self.name}",
            description=(
                f"The whole text is cut into windows, of which up to {route.max_windows} are "
                f"scored. {scored} gets a score{labels}. `start` and `end` count code points. "
                + _CAUTION
            ),
            request=self._decoder.type,
            example=example_body(route),
            reply=TextScores,
            reply_headers={"X-Model-Fingerprint": "Changes whenever the model does."},
            errors=("busy",),
        )

    def _described_offline(self) -> TextClassifier | None:
        try:
            return TextClassifier(self.settings, self._home, online=False)
        except DoorkeepError as error:
            # What is wrong with a cached copy may be fixed by the download in `load`.
            if isinstance(error, NotDownloaded) or is_hub_name(self.settings.model, self._home):
                return None
            raise

    def _adopt(self, classifier: TextClassifier | None) -> None:
        route = self.settings
        max_window = classifier.card.max_window if classifier else None
        body = text_body(self.schema_name("Request"), route, max_window)
        check_example(route, body)
        self._decoder = msgspec.json.Decoder(body)
        self._fingerprint = (
            classifier.loaded.fingerprint if classifier and classifier.loaded else None
        )
        self._classifier = classifier

    def _load_weights(self) -> TextClassifier:
        # Read afresh: a lazy route's files may have been replaced since the start.
        classifier = TextClassifier(self.settings, self._home)
        threads = self.settings.threads or cores_per_worker(self.service.config.server.workers)
        classifier.load(self._home / "cache", threads)
        self._adopt(classifier)
        return classifier

    def _loaded_classifier(self, until: float) -> TextClassifier:
        if self._classifier and self._classifier.loaded:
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
