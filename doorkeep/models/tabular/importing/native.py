"""Finding out what an object takes and gives, in order to serve it without converting it."""

import secrets
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from msgspec.structs import replace
from sklearn.compose import ColumnTransformer

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.encoding import unseen_value
from doorkeep.models.tabular.importing import names
from doorkeep.models.tabular.importing.features import Features
from doorkeep.models.tabular.importing.inputs import Input, Inputs
from doorkeep.models.tabular.importing.original import Original
from doorkeep.models.tabular.importing.registry import (
    convert_estimator,
    convert_transformer,
    unwrapped,
)
from doorkeep.models.tabular.importing.samples import Sample
from doorkeep.models.tabular.info import Cell, Column, ColumnType, Label, ModelInfo
from doorkeep.models.tabular.native import NativePredictor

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
    inputs = _inputs(fitted, columns, sample)
    described = [_column(each) for each in inputs.columns]
    row = sample.first_complete_row() if sample else list(map(_plain_cell, described))
    original = Original(fitted, inputs, described, is_named=bool(sample and sample.is_frame))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        own_classes = _own_classes(fitted, original, row, classes)

        def takes(changes: dict[int, Cell]) -> bool:
            cells = [[changes.get(position, cell)] for position, cell in enumerate(row)]
            with suppress(Exception):  # an owner's object can raise anything
                return bool(np.isfinite(original.answer(cells, own_classes)[0]).all())
            return False

        nullable = _nullable(takes, list(range(len(row))))
        final = [_tried(takes, at, column, at in nullable) for at, column in enumerate(described)]
    info = ModelInfo(
        task="classifier" if own_classes else "regressor",
        columns=tuple(final),
        classes=names.classes_of(own_classes, classes) if own_classes else (),
        has_probabilities=hasattr(fitted, "predict_proba"),
        # The object's code is part of the model, and no digest of its state would cover that.
        fingerprint=secrets.token_hex(8),
        origin=type(fitted).__name__,
    )
    return NativePredictor(info, lambda cells: original.answer(cells, own_classes))


def _inputs(fitted: Any, given: Sequence[Column | str] | None, sample: Sample | None) -> Inputs:
    inputs = names.inputs_of(fitted, given)
    if not inputs.columns:
        raise DoorkeepError(f"{type(fitted).__name__} does not tell its features. {_GIVE_A_SAMPLE}")
    _survey(fitted, Features.of(inputs))
    if sample:
        for column in inputs.columns:
            sample.show_form_of(column)
    return inputs


def _survey(fitted: Any, features: Features) -> None:
    """Convert as far as that goes, only for what the converters learn about the columns."""
    first = list(names.first_steps(fitted))[-1]
    with suppress(DoorkeepError):
        convert_estimator(fitted, features)
    if type(first) is ColumnTransformer:
        for name, step, _ in first.transformers_:
            positions = first._transformer_to_input_indices[name]
            with suppress(DoorkeepError):
                if len(positions) and step != "drop":
                    convert_transformer(step, features.selected(positions))


def _column(source: Input) -> Column:
    """What is not seen to be used may still be read by a step that no converter knows."""
    found = source.column()
    kind = (source.declared_type or "number") if found.ignored else found.type
    return Column(
        found.name, kind, categories=found.categories, null_is_unseen=found.null_is_unseen
    )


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


def _nullable(takes: Callable[[dict[int, Cell]], bool], positions: list[int]) -> set[int]:
    """Many at once, since a model mostly takes gaps in every column or in none."""
    if takes(dict.fromkeys(positions)):
        return set(positions)
    return {position for position in positions if takes({position: None})}


def _tried(
    takes: Callable[[dict[int, Cell]], bool], position: int, column: Column, nullable: bool
) -> Column:
    lenient = bool(column.categories) and takes({position: unseen_value(column.categories or ())})
    return replace(
        column,
        nullable=nullable,
        accepts_unseen=lenient,
        null_is_unseen=nullable and lenient and column.null_is_unseen,
    )
