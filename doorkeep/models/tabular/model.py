"""A classifier behind a route."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

import msgspec
import numpy as np
import orjson
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from doorkeep.config.service import Config, Limits
from doorkeep.errors import ConfigError, DoorkeepError, RequestError
from doorkeep.models.contract import Call, Model, Signature
from doorkeep.models.tabular.checkpoint import describe_model, load_model
from doorkeep.models.tabular.column_order import ColumnOrder
from doorkeep.models.tabular.info import ModelInfo
from doorkeep.models.tabular.predictor import Predictor
from doorkeep.models.tabular.rows import Rows, RowsBody
from doorkeep.models.tabular.runtime.section import OutOfRange
from doorkeep.models.tabular.settings import ClassifierRoute
from doorkeep.replies import Label, Predictions
from doorkeep.scheduling.batching import Work, batcher

Probabilities = tuple[NDArray[Any], Any]

# About a millisecond of work. Up to here, handing over to a thread would cost more than it frees.
_QUICK_MULTIPLICATIONS = 20_000_000
_BYTES_PER_PROBABILITY = 25


class ClassifierLimits(msgspec.Struct):
    max_rows: int
    max_numbers: int
    body_bytes: int


class _Listing(msgspec.Struct):
    width: int
    features: tuple[str, ...] | None
    classes: tuple[Label, ...]
    limits: ClassifierLimits


class TabularModel(Model[ClassifierRoute, Rows, Probabilities]):
    def __init__(self, settings: ClassifierRoute, config: Config, given: object = None) -> None:
        super().__init__(settings, config)
        self._checkpoint = config.locate(settings.checkpoint)
        self._given = given if isinstance(given, Predictor) else None
        self._info = self._given.info if self._given else describe_model(self._checkpoint)
        if (
            self._info.task != "classifier"
            or not self._info.takes_only_numbers
            or not self._info.has_probabilities
        ):
            raise ConfigError(f"{settings.path}: only classifiers of plain numbers are served.")
        self._max_rows = _rows_that_fit(settings, self._info, config.limits)
        width, features = self._info.width, self._info.features
        self._order = ColumnOrder(config.instance, settings.path, width, features)
        self._served = _in_callers_order(self._info, self._order)
        self._body = RowsBody(self._served, self._max_rows, self.schema_name)

    def describe(self) -> Signature:
        info, limits = self._served, self.config.limits
        order = f" in this order: {', '.join(info.features)}" if info.features else ""
        return Signature(
            summary=f"Classify rows with {self.name}",
            description=(
                f"Send 1 to {self._max_rows} rows of {info.width} finite numbers{order}."
                + (" A row may also be an object with those keys." if order else "")
                + f" The probabilities are those of: {', '.join(map(str, info.classes))}."
            ),
            request=self._body.type,
            reply=Predictions,
            example={"inputs": [info.example or [0] * info.width]},
            listing=_Listing(
                info.width,
                info.features,
                info.classes,
                ClassifierLimits(self._max_rows, limits.json_values, limits.body_bytes),
            ),
            fingerprint=info.fingerprint,
        )

    def load(self) -> None:
        classifier = self._given or load_model(self._checkpoint)
        if classifier.info != self._info:
            raise DoorkeepError(f"{self._checkpoint} changed while it was being loaded. Try again.")
        # Waking more threads takes longer than multiplying matrices of this size.
        threadpool_limits(1, user_api="blas")
        self._run = classifier.run
        self._quick_rows = _QUICK_MULTIPLICATIONS // classifier.multiplications_per_row
        # In single precision, the shape of a batch would show in the seventh digit of its answers.
        self._batch_rows = (
            self._max_rows if getattr(classifier.estimator, "dtype", None) != np.float32 else 0
        )
        self._order.save()
        super().load()

    def from_json(self, data: bytes) -> Rows | None:
        return self._body.read_plain_numbers(data)

    def from_request(self, body: Any) -> Rows:
        return self._body.to_array(body)

    def run(self, rows: Rows, call: Call) -> Probabilities:
        if self._order.places:
            rows = rows.take(self._order.places, axis=1)
        work = _Prediction(rows, self._forward, self._batch_rows, len(rows) <= self._quick_rows)
        try:
            return batcher("tables").run(work, call.queue, call.key)
        except OutOfRange as overflow:
            message = f"inputs[{overflow.row}] holds numbers too large for this model to compute"
            raise RequestError("invalid_input", message) from None

    def to_reply(self, answer: Probabilities) -> Predictions:
        probabilities, indexes = answer[0], answer[1].tolist()
        labels = list(map(self._info.classes.__getitem__, indexes))
        # Straight from the array, with no Python float for each number.
        encoded: Any = msgspec.Raw(orjson.dumps(probabilities, option=orjson.OPT_SERIALIZE_NUMPY))
        return Predictions(indexes, encoded, labels)

    def _forward(self, requests: list[Rows]) -> Sequence[Probabilities]:
        if len(requests) == 1:
            return [self._run(requests[0])]
        ends = list(accumulate(map(len, requests)))
        return list(
            zip(
                *(
                    np.split(each, ends[:-1])
                    for each in self._run(np.concatenate(requests))
                    if each is not None
                ),
                strict=True,
            )
        )


class _Prediction(Work[Rows, Probabilities]):
    """A request's rows are one item, since even the largest request is brief."""

    def __init__(
        self,
        rows: Rows,
        forward: Callable[[list[Rows]], Sequence[Probabilities]],
        batch_size: int,
        is_quick: bool,
    ) -> None:
        self._rows = rows
        self.forward, self.batch_size, self.is_quick = forward, batch_size, is_quick

    def split(self) -> list[Rows]:
        return [self._rows]

    def finish(self, outputs: Sequence[Probabilities]) -> Probabilities:
        return outputs[0]


def _in_callers_order(info: ModelInfo, order: ColumnOrder) -> ModelInfo:
    if not order.places:
        return info
    places = np.argsort(order.places).tolist()
    columns = tuple(info.columns[place] for place in places)
    example = info.example and tuple(info.example[place] for place in places)
    return msgspec.structs.replace(info, columns=columns, example=example)


def _rows_that_fit(settings: ClassifierRoute, info: ModelInfo, limits: Limits) -> int:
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
