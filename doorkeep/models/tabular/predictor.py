"""A table model that is ready to predict: preprocessing steps, an estimator and a task."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.encoding import Encoded, RowEncoder
from doorkeep.models.tabular.info import ModelInfo
from doorkeep.models.tabular.python_rows import checked_columns
from doorkeep.models.tabular.runtime.compose import Chain
from doorkeep.models.tabular.runtime.network import Network
from doorkeep.models.tabular.runtime.probes import Probes
from doorkeep.models.tabular.runtime.section import Array, OutOfRange, Step
from doorkeep.models.tabular.runtime.tasks import Answer, Classification, Regression

# Rows are taken in parts of about this much work, which bounds what wide steps hold in memory.
_MULTIPLICATIONS_PER_PART = 100_000_000
_MIN_ROWS_PER_PART = 16


class Predictor:
    """Keeps no state between calls, and leaves the rows that it is given as they are."""

    def __init__(
        self,
        info: ModelInfo,
        steps: Sequence[Step],
        estimator: Step,
        task: Classification | Regression,
        probes: Probes | None = None,
    ) -> None:
        # glibc hands memory back after each step, and faults it in again, until it has once seen a
        # block of this size freed. That can double the time of a batch.
        np.empty(8 * 2**20, np.uint8)
        self.info, self.probes = info, probes
        self.steps, self.estimator, self.task = tuple(steps), estimator, task
        self._takes_only_numbers = info.takes_only_numbers
        self._scores = Chain((*steps, estimator))
        self.multiplications_per_row = self._scores.multiplications
        # In single precision, the shape of a batch would show in the seventh digit of its answers.
        self.may_join_requests = not (isinstance(estimator, Network) and estimator.dtype == "f4")
        # A network finds its own overflows, and the probabilities that follow it are bounded.
        self._is_bare_network = (
            not steps and isinstance(estimator, Network) and isinstance(task, Classification)
        )

    @cached_property
    def encoder(self) -> RowEncoder:
        return RowEncoder(self.info.columns)

    def encode(self, rows: Any) -> Encoded:
        """Check and encode a DataFrame (by column name), an array, or a list of lists or dicts."""
        is_grid = isinstance(rows, np.ndarray) and rows.shape[1:] == (self.info.width,)
        is_numeric = is_grid and rows.dtype.kind in "fiub" and self._takes_only_numbers
        if is_numeric and np.isfinite(rows).all():
            return Encoded(rows.astype(np.float64, copy=False), [])
        return self.encoder.encode(checked_columns(rows, self.info))

    def run(self, values: Array) -> Answer:
        """Answer encoded rows. Raises `OutOfRange` if any cannot be computed."""
        if self._is_bare_network:
            return self.task(self.estimator(values))
        size = max(_MULTIPLICATIONS_PER_PART // self.multiplications_per_row, _MIN_ROWS_PER_PART)
        with np.errstate(all="ignore"):
            if len(values) <= size:
                scores = self._scores(values)
            else:
                starts = range(0, len(values), size)
                scores = np.concatenate([self._part(values, start, size) for start in starts])
            outputs, indexes = self.task(scores)
        OutOfRange.unless(np.isfinite(outputs))
        return outputs, indexes

    def predict_proba(self, rows: Any) -> Array:
        """A probability for each of `info.classes`, for each row. See `encode` for the rows."""
        if self.info.task == "regressor" or not self.info.has_probabilities:
            raise DoorkeepError("This model gives no probabilities. Call predict().")
        return self.run(self.encode(rows).values)[0]

    def predict(self, rows: Any) -> Array:
        """A classifier's label, or a regressor's number, for each row."""
        outputs, indexes = self.run(self.encode(rows).values)
        return outputs if indexes is None else np.array(self.info.classes, object)[indexes]

    def _part(self, values: Array, start: int, size: int) -> Array:
        try:
            return self._scores(values[start : start + size])
        except OutOfRange as error:
            raise OutOfRange(error.rows + start) from None

    def __repr__(self) -> str:
        info = self.info
        classes = f", {len(info.classes)} classes" if info.classes else ""
        return f"<{info.task.title()} {info.fingerprint}: {info.width} features{classes}>"
