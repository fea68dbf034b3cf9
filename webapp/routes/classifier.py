"""The classifier route."""

from typing import Any

import msgspec
import numpy as np
import orjson
from flask import Response
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from doorkeep.config.service import ClassifierRoute, Limits
from doorkeep.errors import ConfigError, DoorkeepError, RequestError
from doorkeep.models.tabular.checkpoint import describe_classifier, load_classifier
from doorkeep.models.tabular.classifier import Classifier, ClassifierInfo, Label, Overflow
from doorkeep.scheduling.waiting import Slots, in_thread, time_left, wait_for
from doorkeep.webapp.endpoint import ModelRoute, Operation
from doorkeep.webapp.replies import json_reply
from doorkeep.webapp.request_state import current_request
from doorkeep.webapp.routes.examples import check_example
from doorkeep.webapp.routes.rows import RowsBody
from doorkeep.webapp.service import Service

PROCESS_LOCK = Slots(1)
# About a millisecond of work. Up to here, handing over to a thread would cost more than it frees.
INLINE_MULTIPLICATIONS = 20_000_000
_BYTES_PER_PROBABILITY = 25


class Predictions(msgspec.Struct):
    """For each row: the index of its likeliest class, every class's probability, and its label."""

    predictions: list[int]
    probabilities: list[list[float]]
    labels: list[Label]


class ClassifierModel(ModelRoute[ClassifierRoute]):
    kind = "classifier"

    def __init__(self, settings: ClassifierRoute, service: Service) -> None:
        super().__init__(settings, service)
        self._checkpoint = service.config.locate(settings.checkpoint)
        self._given = service.overrides.classifiers.get(settings.path)
        self._classifier: Classifier | None = None
        self._info = self._given.info if self._given else describe_classifier(self._checkpoint)
        self._max_rows = _rows_that_fit(settings, self._info, service.config.limits)
        self._body = RowsBody(self._info, self._max_rows, self.schema_name)
        self._headers = {"X-Model-Fingerprint": self._info.fingerprint}
        check_example(settings, self._body.type)

    @property
    def loaded(self) -> bool:
        return self._classifier is not None

    def load(self) -> None:
        classifier = self._given or load_classifier(self._checkpoint)
        if classifier.info != self._info:
            raise DoorkeepError(f"{self._checkpoint} changed while it was being loaded. Try again.")
        # Waking more threads takes longer than multiplying matrices of this size.
        threadpool_limits(1, user_api="blas")
        self._multiplications = classifier.multiplications_per_row
        self._predict_proba = classifier.predict_proba
        self._classifier = classifier

    def respond(self) -> Response:
        rows = self._body.read(current_request())
        try:
            probabilities = self._predict(rows)
        except Overflow as overflow:
            message = f"inputs[{overflow.row}] holds numbers too large for this model to compute"
            raise RequestError("invalid_input", message) from None
        indexes = probabilities.argmax(axis=1).tolist()
        labels = list(map(self._info.classes.__getitem__, indexes))
        # Straight from the array, with no Python float for each number.
        encoded: Any = msgspec.Raw(orjson.dumps(probabilities, option=orjson.OPT_SERIALIZE_NUMPY))
        return json_reply(Predictions(indexes, encoded, labels), 200, self._headers)

    def listing(self) -> dict[str, Any]:
        info, limits = self._info, self.service.config.limits
        return {
            "fingerprint": info.fingerprint,
            "width": info.width,
            "features": info.features,
            "classes": info.classes,
            "limits": {
                "max_rows": self._max_rows,
                "max_numbers": limits.json_values,
                "body_bytes": limits.body_bytes,
            },
        }

    def describe(self) -> Operation:
        info = self._info
        order = f" in this order: {', '.join(info.features)}" if info.features else ""
        return Operation(
            summary=f"Classify rows with {self.name}",
            description=(
                f"Send 1 to {self._max_rows} rows of {info.width} finite numbers{order}."
                + (" A row may also be an object with those keys." if order else "")
                + f" The probabilities are those of: {', '.join(map(str, info.classes))}."
            ),
            request=self._body.type,
            example=self.settings.example or {"inputs": [info.example or [0] * info.width]},
            reply=Predictions,
            reply_headers={"X-Model-Fingerprint": "Changes whenever the model does."},
            errors=("busy",),
        )

    def _predict(self, rows: NDArray[np.float64]) -> NDArray[Any]:
        PROCESS_LOCK.enter(self.service.wait_queue)
        if len(rows) * self._multiplications <= INLINE_MULTIPLICATIONS:
            return self._predict_and_unlock(rows)
        return wait_for(in_thread(self._predict_and_unlock, rows), time_left())

    def _predict_and_unlock(self, rows: NDArray[np.float64]) -> NDArray[Any]:
        try:
            return self._predict_proba(rows)
        finally:
            PROCESS_LOCK.leave()


def _rows_that_fit(settings: ClassifierRoute, info: ClassifierInfo, limits: Limits) -> int:
    """One bound that callers can rely on, rather than a batch that fails after it is charged."""
    longest_label = max(len(msgspec.json.encode(label)) for label in info.classes)
    reply_per_row = _BYTES_PER_PROBABILITY * len(info.classes) + longest_label + 16
    by_reply = (limits.reply_bytes - 64) // reply_per_row
    rows = min(settings.max_rows, limits.json_values // info.width, by_reply)
    if rows < 1:
        raise ConfigError(
            f"Not even one row of {settings.path} fits limits.json_values and limits.reply_bytes. "
            "Raise them."
        )
    return rows
