"""Finding out what an object takes and gives, in order to serve it without converting it."""

import secrets
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from msgspec.structs import replace
from sklearn.compose import ColumnTransformer

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.encoding import unseen_value
from doorkeep.models.tabular.importing import names, precision
from doorkeep.models.tabular.importing.features import Features
from doorkeep.models.tabular.importing.inputs import Input, Inputs
from doorkeep.models.tabular.importing.original import Original, takes_frame
from doorkeep.models.tabular.importing.registry import (
    convert_estimator,
    convert_transformer,
    unwrapped,
)
from doorkeep.models.tabular.importing.samples import Sample
from doorkeep.models.tabular.importing.transformers.compose import branches_of
from doorkeep.models.tabular.info import Cell, Column, ColumnType, Label, ModelInfo
from doorkeep.models.tabular.native import NativePredictor
from doorkeep.models.tabular.runtime.tasks import Answer

_PLAIN_CELLS: dict[ColumnType, Cell] = {"number": 1.0, "boolean": True, "string": "a"}
_GIVE_A_SAMPLE = "Give sample=, some rows that it takes, so that its columns and types are known."


def as_native(
    fitted: Any,
    columns: Sequence[Column | str] | None = None,
    classes: Sequence[Label] | None = None,
    sample: Sample | None = None,
) -> NativePredictor:
    fitted = unwrapped(fitted)
    if not (hasattr(fitted, "predict_proba") or hasattr(fitted, "predict")):
        raise DoorkeepError(f"{type(fitted).__name__} has neither predict_proba nor predict.")
    inputs, described = _described(fitted, columns, sample)
    row = sample.first_complete_row() if sample else list(map(_plain_cell, described))
    original = Original(fitted, inputs, described, is_named=bool(sample and sample.is_frame))
    with warnings.catch_warnings(action="ignore"):
        own_classes = _own_classes(fitted, original, row, classes)
        ask = partial(original.answer, classes=own_classes)
        tried = _tried(described, partial(_takes, ask, row))
    info = ModelInfo(
        task="classifier" if own_classes else "regressor",
        columns=tuple(tried),
        classes=names.classes_of(own_classes, classes) if own_classes else (),
        has_probabilities=hasattr(fitted, "predict_proba"),
        # The object's code is part of the model, and no digest of its state would cover that.
        fingerprint=secrets.token_hex(8),
        origin=type(fitted).__name__,
    )
    return NativePredictor(info, ask)


def _described(
    fitted: Any, given: Sequence[Column | str] | None, sample: Sample | None
) -> tuple[Inputs, list[Column]]:
    inputs = names.inputs_of(fitted, given)
    if not inputs.columns:
        raise DoorkeepError(f"{type(fitted).__name__} does not tell its features. {_GIVE_A_SAMPLE}")
    read = _survey(fitted, Features.of(inputs))
    is_frame = (sample and sample.is_frame) or takes_frame(fitted, inputs)
    precision.settle(inputs, is_one_array=not is_frame)
    if sample:
        for column in inputs.columns:
            sample.show_form_of(column)
    return inputs, [_column(each, is_read=each.position in read) for each in inputs.columns]


def _survey(fitted: Any, features: Features) -> set[int]:
    """Convert as far as that goes, to learn about the columns. Gives those that may be read."""
    with suppress(DoorkeepError):
        convert_estimator(fitted, features)
    first = list(names.first_steps(fitted))[-1]
    if type(first) is not ColumnTransformer:
        return set(range(len(features)))
    read: set[int] = set()
    for _, step, positions in branches_of(first):
        read.update(positions)
        with suppress(DoorkeepError):
            convert_transformer(step, features.selected(positions))
    return read


def _column(source: Input, *, is_read: bool) -> Column:
    found = source.column()
    if found.ignored and is_read:  # by a step that no converter knows
        return Column(found.name, source.declared_type or "number")
    return found


def _plain_cell(column: Column) -> Cell:
    return column.categories[0] if column.categories else _PLAIN_CELLS[column.type]


def _own_classes(
    fitted: Any, original: Original, row: list[Cell], given: Sequence[Label] | None
) -> list[Any]:
    """None at all for a regressor."""
    method = getattr(fitted, "predict_proba", None) or fitted.predict
    try:
        (answer,) = np.asarray(method(original.rows([[cell] for cell in row])))
    except Exception as error:  # an owner's object can raise anything
        raise DoorkeepError(
            f"{type(fitted).__name__} fails on a trial row ({type(error).__name__}: {error}). "
            f"{_GIVE_A_SAMPLE}"
        ) from error
    own = getattr(fitted, "classes_", None)
    if own is not None and len(own):
        return list(own)
    if hasattr(fitted, "predict_proba"):
        return list(given or range(np.size(answer)))
    if given is None and (np.size(answer) != 1 or np.asarray(answer).dtype.kind not in "fiu"):
        raise DoorkeepError(
            f"{type(fitted).__name__}.predict does not give one number for each row. "
            "If it gives labels, list them with classes=."
        )
    return list(given or ())


def _takes(
    ask: Callable[[list[list[Cell]]], Answer], row: list[Cell], changes: dict[int, Cell]
) -> bool:
    with suppress(Exception):  # an owner's object can raise anything
        outputs, _ = ask([[changes.get(position, cell)] for position, cell in enumerate(row)])
        return bool(np.isfinite(outputs).all())
    return False


def _tried(columns: list[Column], takes: Callable[[dict[int, Cell]], bool]) -> Iterator[Column]:
    """With what trial rows show about gaps and unseen categories."""
    takes_any_gap = takes(dict.fromkeys(range(len(columns))))
    for position, column in enumerate(columns):
        nullable = takes_any_gap or takes({position: None})
        lenient = column.categories is not None and takes(
            {position: unseen_value(column.categories)}
        )
        yield replace(
            column,
            nullable=nullable,
            accepts_unseen=lenient,
            null_is_unseen=nullable and lenient and column.null_is_unseen,
        )
