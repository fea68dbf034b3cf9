"""Asking the original model, with rows in the form that it was fitted on."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import numpy as np
from joblib import parallel_config

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.importing import signature
from doorkeep.models.tabular.importing.inputs import Input, Inputs
from doorkeep.models.tabular.importing.registry import unwrapped
from doorkeep.models.tabular.info import Cell, ModelInfo
from doorkeep.models.tabular.runtime.section import Array
from doorkeep.models.tabular.runtime.tasks import Answer


def original_answer(
    fitted: Any, inputs: Inputs, info: ModelInfo, by_column: Sequence[Sequence[Cell]], dtype: Any
) -> Answer:
    model = unwrapped(fitted)
    with _asking():
        rows = _rows(model, inputs, by_column, dtype)
        if info.task == "regressor":
            numbers = np.asarray(model.predict(rows.copy()))
            return numbers.ravel() if numbers.shape[1:] == (1,) else numbers, None
        method = model.predict_proba if info.has_probabilities else model.decision_function
        outputs = np.asarray(method(rows.copy())).reshape(len(rows), -1)
        indexes = {label: index for index, label in enumerate(model.classes_)}
        labels = np.ravel(model.predict(rows.copy()))
        return outputs, np.array([indexes[label] for label in labels])


@contextmanager
def _asking() -> Iterator[None]:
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


def _rows(model: Any, inputs: Inputs, by_column: Sequence[Sequence[Cell]], dtype: Any) -> Any:
    arrays = [_array(*pair, dtype) for pair in zip(inputs.columns, by_column, strict=True)]
    if signature.takes_bare_texts(model):
        return arrays[0]
    names = signature.own_names(model)
    if inputs.needs_frame or (names and find_spec("pandas")):
        return _frame(inputs, arrays, names)
    if any(array.dtype != dtype for array in arrays):
        arrays = [array.astype(object) for array in arrays]
    return np.column_stack(arrays)


def _array(column: Input, cells: Sequence[Cell], dtype: Any) -> Array:
    final = column.column()
    if final.ignored:
        return np.zeros(len(cells), dtype)
    if column.has_boolean_categories and None not in cells:
        return np.array(cells, bool)
    if final.type == "string" or column.has_boolean_categories or column.gaps_are_none:
        gap = None if column.gaps_are_none else np.nan
        return np.array([gap if cell is None else cell for cell in cells], object)
    return np.array(cells, dtype)


def _frame(inputs: Inputs, arrays: list[Array], names: list[str] | None) -> Any:
    import pandas as pd

    def series(column: Input, array: Array) -> Any:
        if column.pandas_categories is None:
            return pd.Series(array, dtype=array.dtype)
        # In the categories' own type: 2.0 is not the category 2 to every library.
        own = {category: category for category in column.pandas_categories}
        cells = [own.get(cell, cell) for cell in array.tolist()]
        unseen = [cell for cell in dict.fromkeys(cells) if cell == cell and cell not in own]
        return pd.Series(pd.Categorical(cells, [*own, *filter(lambda c: c is not None, unseen)]))

    keys = names or range(len(arrays))
    return pd.DataFrame(dict(zip(keys, map(series, inputs.columns, arrays), strict=True)))
