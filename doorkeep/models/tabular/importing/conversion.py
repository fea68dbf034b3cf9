"""Converting a whole model, and proving the result."""

import dataclasses
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from joblib import parallel_config
from msgspec.structs import replace

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.checkpoint import fingerprint_of
from doorkeep.models.tabular.encoding import InvalidCell
from doorkeep.models.tabular.importing import estimators, names, precision, transformers  # noqa: F401
from doorkeep.models.tabular.importing.estimators.networks import in_float32, with_own_scaling
from doorkeep.models.tabular.importing.features import Features
from doorkeep.models.tabular.importing.inputs import Input, Inputs
from doorkeep.models.tabular.importing.original import Original, takes_frame
from doorkeep.models.tabular.importing.registry import (
    WAY_OUT,
    Converted,
    convert_estimator,
    unwrapped,
)
from doorkeep.models.tabular.importing.synthetic import synthetic_rows
from doorkeep.models.tabular.importing.transformers.compose import only_at
from doorkeep.models.tabular.info import Cell, Column, Label, ModelInfo, RegressionScores, Scores
from doorkeep.models.tabular.predictor import Predictor
from doorkeep.models.tabular.runtime.functions import Function
from doorkeep.models.tabular.runtime.network import Network
from doorkeep.models.tabular.runtime.probes import Probes, disagreement
from doorkeep.models.tabular.runtime.section import Array, OutOfRange
from doorkeep.models.tabular.runtime.tasks import Regression

_TOLERANCE, _FLOAT32_TOLERANCE = 1e-9, 1e-6
# Another machine's BLAS adds up a float32 product in another order.
_FLOAT32_REPLAY_TOLERANCE = 1e-4
_STORED_PROBES = 24


class Disagreement(DoorkeepError):
    """The proof failed."""


def from_sklearn(
    fitted: Any,
    *,
    columns: Sequence[Column | str] | None = None,
    classes: Sequence[Label] | None = None,
    scores: Scores | RegressionScores | None = None,
    example: tuple[Cell, ...] | None = None,
) -> Predictor:
    """Convert `fitted`, or raise a DoorkeepError that names what cannot be reproduced.

    `columns` gives names and types, in the order of fitting; the model itself decides what may be
    missing and what the categories are. `classes` names classes that are mere numbers.
    """
    details = {"regression_scores" if isinstance(scores, RegressionScores) else "scores": scores}
    return Conversion(fitted, columns, classes, example=example, **details).predictor


class Conversion:
    """Its `predictor` has agreed with the original on `synthetic_count` rows."""

    # Why it refused a row of a sample, if it did.
    refusal = ""

    def __init__(
        self,
        fitted: Any,
        columns: Sequence[Column | str] | None = None,
        classes: Sequence[Label] | None = None,
        **details: Any,
    ) -> None:
        self._fitted = unwrapped(fitted)
        try:
            self._convert(columns, classes, details, only_rounds=False)
        except Disagreement:
            if self._inputs.has_trees or not self._inputs.has_ranks:
                raise
            # Weights after ranks may add up more of float32's noise than the proof allows.
            self._convert(columns, classes, details, only_rounds=True)

    def _convert(
        self,
        columns: Sequence[Column | str] | None,
        classes: Sequence[Label] | None,
        details: dict[str, Any],
        *,
        only_rounds: bool,
    ) -> None:
        converted, self._inputs = _convert(self._fitted, columns, only_rounds=only_rounds)
        info = _info(self._fitted, converted, self._inputs, classes, details)
        self.notes = self._inputs.notes
        steps, estimator = with_own_scaling(converted.steps, converted.estimator)
        if self._inputs.has_float32_weights and not steps and isinstance(estimator, Network):
            # Twice as fast, where it is exact enough.
            with suppress(Disagreement):
                self._prove(Predictor(info, (), in_float32(estimator), converted.task), np.float32)
                return
        self._prove(Predictor(info, steps, estimator, converted.task), np.float64)

    def compare(self, rows: Sequence[Sequence[Any]]) -> int:
        """Compare on real rows too, of which nothing is kept. Returns how many the model takes."""
        try:
            parts = [self.predictor.encode(rows).values]
        except InvalidCell:
            parts = [values for row in rows if (values := self._encoded(row)) is not None]
        return len(self._compare(np.concatenate(parts), "of the sample")[0]) if parts else 0

    def _encoded(self, row: Sequence[Any]) -> Array | None:
        try:
            return self.predictor.encode([row]).values
        except InvalidCell as error:
            self.refusal = self.refusal or f"In one, {error.in_short}."
            return None

    def _prove(self, predictor: Predictor, dtype: Any) -> None:
        self.predictor, self._dtype = predictor, dtype
        values = synthetic_rows(self._inputs)
        values, outputs = self._compare(values, "that were made up to test it")
        if len(values) < _STORED_PROBES:
            raise Disagreement(
                f"Cannot check {predictor.info.origin}: it overflows, or gives NaN, for nearly "
                f"every row that was tried. Check its data and fit it again. {WAY_OUT}"
            )
        self.synthetic_count = len(values)
        tolerance = _TOLERANCE if self.tolerance == _TOLERANCE else _FLOAT32_REPLAY_TOLERANCE
        predictor.probes = Probes.of(values[:_STORED_PROBES], outputs[:_STORED_PROBES], tolerance)
        predictor.info = replace(predictor.info, fingerprint=fingerprint_of(predictor))

    def _compare(self, values: Array, which: str) -> tuple[Array, Array]:
        """The rows that are within the model's range, and the original's outputs for them."""
        predictor, info = self.predictor, self.predictor.info
        while len(values):
            try:
                outputs, indexes = predictor.run(values)
                break
            except OutOfRange as error:
                values = np.delete(values, error.rows, axis=0)
        else:
            return values, values
        original = Original(self._fitted, self._inputs, info.columns, self._dtype)
        classes = list(self._fitted.classes_) if info.classes else []
        with _asking_the_original():
            expected, labels = original.answer(predictor.encoder.decode(values), classes)
        is_float32 = self._inputs.computes_in_float32 or expected.dtype == np.float32
        self.tolerance = _FLOAT32_TOLERANCE if is_float32 else _TOLERANCE
        if outputs.shape != expected.shape:
            problem = "has another number of outputs"
        elif difference := disagreement(outputs, expected, self.tolerance):
            problem = f"differs by {difference:.2g}, where {self.tolerance:g} is allowed,"
        elif labels is not None and (labels != indexes).any():
            problem = f"chooses another class {np.count_nonzero(labels != indexes)} times"
        else:
            return values, expected.astype(np.float64)
        raise Disagreement(
            f"Cannot reproduce {info.origin}: its own prediction {problem} on {len(values):,} rows "
            f"{which}. Was it changed after fitting, or saved by another release? {WAY_OUT}"
        )


@contextmanager
def _asking_the_original() -> Iterator[None]:
    # Threads would add up a forest's votes in another order each time.
    with warnings.catch_warnings(), parallel_config(backend="sequential"):
        warnings.simplefilter("ignore")
        try:
            yield
        except Exception as error:  # each library has errors of its own
            reason = str(error).strip().partition("\n")[0]
            raise DoorkeepError(
                f"The model's own prediction fails here ({type(error).__name__}: {reason}). "
                "Install the releases of the libraries that saved it, and import it again."
            ) from error


def _convert(
    fitted: Any, given: Sequence[Column | str] | None, *, only_rounds: bool
) -> tuple[Converted, Inputs]:
    inputs = names.inputs_of(fitted, given)
    converted = convert_estimator(fitted, Features.of(inputs))
    is_one_array = not takes_frame(fitted, inputs)
    precision.settle(inputs, is_one_array=is_one_array)
    rounded = precision.to_reproduce(inputs, is_one_array=is_one_array, only_rounds=only_rounds)
    if any(column.needs_second_pass for column in inputs.columns):
        # Only now are the precision and the categories known, whose codes the steps need.
        inputs = Inputs([Input(c.position, c.name, c.declared, c) for c in inputs.columns])
        converted = convert_estimator(fitted, Features.of(inputs))
    if rounded:
        inputs.note("The model or its sample shows float32 columns, so it rounds numbers to that.")
    rounding = only_at(Features.of(inputs), rounded, [Function("float32")])
    return dataclasses.replace(converted, steps=rounding + converted.steps), inputs


def _info(
    fitted: Any,
    converted: Converted,
    inputs: Inputs,
    classes: Sequence[Label] | None,
    details: dict[str, Any],
) -> ModelInfo:
    columns = tuple(column.column() for column in inputs.columns)
    common = {"columns": columns, "origin": converted.origin, **details}
    if not isinstance(converted.task, Regression):
        return ModelInfo(
            task="classifier",
            classes=names.classes_of(fitted.classes_, classes),
            has_probabilities=hasattr(fitted, "predict_proba"),
            **common,
        )
    if classes is not None:
        raise DoorkeepError("The model is a regressor, and has no classes. Leave out --classes.")
    return ModelInfo(task="regressor", has_probabilities=False, **common)
