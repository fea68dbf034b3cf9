"""A classifier or a regressor behind a route."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import msgspec
import numpy as np
import orjson
from threadpoolctl import threadpool_limits

from doorkeep.config.service import Config
from doorkeep.errors import ConfigError, DoorkeepError
from doorkeep.models.contract import Call, Model, Signature
from doorkeep.models.tabular.checkpoint import describe_model, load_model
from doorkeep.models.tabular.column_order import ColumnOrder
from doorkeep.models.tabular.columns import ArrayReader
from doorkeep.models.tabular.encoding import RowEncoder
from doorkeep.models.tabular.info import ModelInfo
from doorkeep.models.tabular.native import NativePredictor
from doorkeep.models.tabular.predictor import Predictor
from doorkeep.models.tabular.rows import InvalidRow, Rows, RowsBody
from doorkeep.models.tabular.runtime.section import Array, OutOfRange
from doorkeep.models.tabular.runtime.tasks import Answer
from doorkeep.models.tabular.settings import TableRoute
from doorkeep.models.tabular.signature import rows_that_fit, signature_of
from doorkeep.replies import Estimates, Labels, Predictions, Unseen
from doorkeep.scheduling.batching import Work, batcher

# The model's answer, and the row and column of each unseen category.
Output = tuple[Answer, Sequence[tuple[int, int]]]

# About 2 ms of work. Up to here, handing over to a thread would cost more than it frees.
_QUICK_MULTIPLICATIONS = 40_000_000
# A pass makes many calls to numpy, however few the rows. Past this many, the rows outweigh that.
_MAX_JOINED_ROWS = 32


class TabularModel(Model[TableRoute, Rows, Output]):
    def __init__(self, settings: TableRoute, config: Config, given: object = None) -> None:
        super().__init__(settings, config)
        self._checkpoint = config.locate(settings.checkpoint)
        self._given = given if isinstance(given, Predictor | NativePredictor) else None
        self._info = info = self._given.info if self._given else describe_model(self._checkpoint)
        if info.task != settings.task:
            raise ConfigError(
                f"{self._checkpoint} holds a {info.task}. Put {settings.path} in a "
                f"[[{info.task}]] table, not a [[{settings.task}]] one."
            )
        # Nothing bounds the time of an owner's own estimator, so no checkpoint waits for one.
        self._batcher_name = "native" if isinstance(given, NativePredictor) else "tables"
        self._max_rows = rows_that_fit(settings, info, config.limits)
        self._order = ColumnOrder(config.instance, settings.path, info.width, info.features)
        self._served = _in_callers_order(info, self._order)
        encoder = RowEncoder(self._served.columns, keeps_cells=isinstance(given, NativePredictor))
        self._body = RowsBody(self._served, self._max_rows, self.schema_name, encoder)
        self.arrays = ArrayReader(self._served, self._max_rows, encoder)

    def describe(self) -> Signature:
        limits = self.config.limits
        return signature_of(self.name, self._served, self._body.type, self._max_rows, limits)

    def load(self) -> None:
        predictor = self._given or load_model(self._checkpoint)
        if predictor.info != self._info:
            raise DoorkeepError(f"{self._checkpoint} changed while it was being loaded. Try again.")
        # Waking more threads takes longer than multiplying matrices of this size.
        threadpool_limits(1, user_api="blas")
        self._run = predictor.run
        self._quick_rows = _QUICK_MULTIPLICATIONS // predictor.multiplications_per_row
        self._batch_rows = self._max_rows if predictor.may_join_requests else 0
        self._joined_rows = _MAX_JOINED_ROWS if predictor.may_join_requests else 0
        self._order.save()
        super().load()

    def from_json(self, data: bytes) -> Rows | None:
        return self._body.read_plain_numbers(data)

    def from_request(self, body: Any) -> Rows:
        return self._body.encode(body)

    def run(self, rows: Rows, call: Call) -> Output:
        values, unseen = rows
        if self._order.places:
            values = values.take(self._order.places, axis=1)
        work = _Prediction(values, self._forward, self._batch_rows)
        work.is_quick = len(values) <= self._quick_rows
        work.is_worth_joining = len(values) <= self._joined_rows
        try:
            return batcher(self._batcher_name).run(work, call.queue, call.key), unseen
        except OutOfRange as error:
            raise InvalidRow(error.row, error.problem) from None

    def to_reply(self, output: Output) -> Predictions | Labels | Estimates:
        (numbers, indexes), cells = output
        unseen = self.unseen(cells) if cells else []
        if indexes is None:
            return Estimates(_as_json(numbers), unseen)
        chosen = indexes.tolist()
        labels = list(map(self._info.classes.__getitem__, chosen))
        if self._info.has_probabilities:
            return Predictions(chosen, _as_json(numbers), labels, unseen)
        return Labels(chosen, labels, unseen)

    def unseen(self, cells: Sequence[tuple[int, int]]) -> list[Unseen]:
        return [Unseen(row, self._served.columns[at].name or at) for row, at in cells]

    def _forward(self, requests: list[Array]) -> Sequence[Answer]:
        if len(requests) == 1:
            return [self._run(requests[0])]
        numbers, indexes = self._run(np.concatenate(requests))
        parts = (slice(*ends) for ends in pairwise(accumulate(map(len, requests), initial=0)))
        return [(numbers[part], None if indexes is None else indexes[part]) for part in parts]


class _Prediction(Work[Array, Answer]):
    """A request's rows are one item, since even the largest request is brief."""

    def __init__(
        self, rows: Array, forward: Callable[[list[Array]], Sequence[Answer]], batch_size: int
    ) -> None:
        self._rows = rows
        self.forward, self.batch_size = forward, batch_size

    def split(self) -> list[Array]:
        return [self._rows]

    def finish(self, outputs: Sequence[Answer]) -> Answer:
        return outputs[0]


def _as_json(numbers: Array) -> Any:
    """Straight from the array. msgspec would take 1.8 times as long, by way of a list."""
    return msgspec.Raw(orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY))


def _in_callers_order(info: ModelInfo, order: ColumnOrder) -> ModelInfo:
    if not order.places:
        return info
    places = np.argsort(order.places).tolist()
    columns = tuple(info.columns[place] for place in places)
    example = info.example and tuple(info.example[place] for place in places)
    return msgspec.structs.replace(info, columns=columns, example=example)
