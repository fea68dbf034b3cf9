"""Asking the original model, with rows in the form that it was fitted on."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np

from doorkeep.models.tabular.importing.inputs import Input, Inputs
from doorkeep.models.tabular.importing.names import own_names, takes_bare_texts
from doorkeep.models.tabular.importing.registry import unwrapped
from doorkeep.models.tabular.info import Cell, Column
from doorkeep.models.tabular.runtime.section import Array
from doorkeep.models.tabular.runtime.tasks import Answer


def takes_frame(fitted: Any, inputs: Inputs) -> bool:
    has_categoricals = any(each.pandas_categories is not None for each in inputs.columns)
    return has_categoricals or bool(own_names(fitted) and find_spec("pandas"))


class Original:
    def __init__(
        self,
        fitted: Any,
        inputs: Inputs,
        columns: Sequence[Column],
        dtype: Any = np.float64,
        *,
        is_named: bool = False,
    ) -> None:
        """`is_named` asks for a DataFrame, although the model holds no names of its own."""
        self._model, self._dtype = unwrapped(fitted), dtype
        self._sources, self._columns = inputs.columns, columns
        self._takes_bare_texts = takes_bare_texts(fitted)
        own = own_names(fitted)
        given = [column.name for column in columns if is_named and column.name is not None]
        self._names: Sequence[Any] = own or given or range(len(columns))
        self._takes_frame = is_named or takes_frame(fitted, inputs)

    def answer(self, by_column: Sequence[Sequence[Cell]], classes: Sequence[Any]) -> Answer:
        """`classes` are the model's own, and none for a regressor."""
        model, rows = self._model, self.rows(by_column)
        if not classes:
            numbers = np.asarray(model.predict(rows))
            return numbers.ravel() if numbers.shape[1:] == (1,) else numbers, None
        # Copies, because some steps work in place.
        method = getattr(model, "predict_proba", None) or getattr(model, "decision_function", None)
        outputs = np.asarray(method(rows.copy()) if method else np.zeros(len(rows)))
        outputs = outputs.reshape(len(rows), -1)
        if not hasattr(model, "predict"):
            return outputs, outputs.argmax(axis=1)
        indexes = {label: index for index, label in enumerate(classes)}
        return outputs, np.array([indexes[label] for label in np.ravel(model.predict(rows))])

    def rows(self, by_column: Sequence[Sequence[Cell]]) -> Any:
        arrays = list(map(self._array, self._sources, self._columns, by_column))
        if self._takes_bare_texts:
            return arrays[0]
        if self._takes_frame:
            import pandas as pd

            series = map(_series, self._sources, arrays)
            return pd.DataFrame(dict(zip(self._names, series, strict=True)))
        if any(array.dtype.kind != "f" for array in arrays):
            arrays = [array.astype(object) for array in arrays]
        return np.column_stack(arrays)

    def _array(self, source: Input, column: Column, cells: Sequence[Cell]) -> Array:
        dtype = np.float32 if source.precision == "float32" else self._dtype
        if column.ignored:
            return np.zeros(len(cells), np.int64 if source.keeps_integers else dtype)
        is_boolean = source.has_boolean_categories or source.keeps_booleans
        if is_boolean and set(map(type, cells)) == {bool}:
            return np.array(cells, bool)
        if column.type == "string" or is_boolean or source.gaps_are_none:
            gap = None if source.gaps_are_none else np.nan
            return np.array([gap if cell is None else cell for cell in cells], object)
        numbers = np.array(cells, dtype)
        if source.precision == "rounded":
            numbers[:] = numbers.astype(np.float32)
        is_whole = source.keeps_integers and (numbers == np.trunc(numbers)).all()
        return numbers.astype(np.int64) if is_whole and np.abs(numbers).max() < 2**53 else numbers


def _series(source: Input, array: Array) -> Any:
    import pandas as pd

    if source.pandas_categories is None:
        return pd.Series(array, dtype=array.dtype)
    # In the categories' own type: 2.0 is not the category 2 to every library.
    own = {category: category for category in source.pandas_categories}
    cells = [own.get(cell, cell) for cell in array.tolist()]
    unseen = [c for c in dict.fromkeys(cells) if c is not None and c == c and c not in own]
    return pd.Series(pd.Categorical(cells, [*own, *unseen]))
