"""What a table's route says of itself. Only `private_listing` may hold category values."""

from typing import Any

import msgspec

from doorkeep import replies
from doorkeep.config.service import Limits
from doorkeep.errors import ConfigError
from doorkeep.models.contract import Signature
from doorkeep.models.tabular.info import Cell, Column, ColumnType, Label, ModelInfo
from doorkeep.models.tabular.settings import TableRoute

_BYTES_PER_NUMBER = 25
_PLACEHOLDERS: dict[ColumnType, Cell] = {"number": 0, "boolean": False, "string": ""}


class TableLimits(msgspec.Struct):
    max_rows: int
    max_numbers: int
    body_bytes: int


class _Listing(msgspec.Struct):
    width: int
    features: tuple[str, ...] | None
    columns: list[replies.Column]
    limits: TableLimits


class _ClassifierListing(_Listing):
    classes: tuple[Label, ...]
    has_probabilities: bool


def signature_of(
    name: str, info: ModelInfo, request: Any, max_rows: int, limits: Limits
) -> Signature:
    bounds = TableLimits(max_rows, limits.json_values, limits.body_bytes)
    has_categories = any(column.categories for column in info.columns)
    is_regressor = info.task == "regressor"
    classified = replies.Predictions if info.has_probabilities else replies.Labels
    return Signature(
        summary=f"{'Predict numbers' if is_regressor else 'Classify rows'} with {name}",
        description=_description(info, max_rows),
        request=request,
        reply=replies.Estimates if is_regressor else classified,
        example={"inputs": [_example(info)]},
        listing=_listing(info, bounds, is_private=False),
        private_listing=_listing(info, bounds, is_private=True) if has_categories else None,
        fingerprint=info.fingerprint,
    )


def rows_that_fit(settings: TableRoute, info: ModelInfo, limits: Limits) -> int:
    """One bound that callers can rely on, rather than a batch that fails after it is charged."""
    longest_label = max((len(msgspec.json.encode(label)) for label in info.classes), default=0)
    unseen = sum(
        len(msgspec.json.encode(replies.Unseen(settings.max_rows, column.name or info.width))) + 1
        for column in info.columns
        if column.accepts_unseen
    )
    per_row = _BYTES_PER_NUMBER * (len(info.classes) or 1) + longest_label + unseen + 16
    by_reply = (limits.reply_bytes - 64) // per_row
    rows = min(settings.max_rows, limits.json_values // info.width, by_reply)
    if rows < 1:
        raise ConfigError(
            f"Not even one row of {settings.path} fits limits.json_values and limits.reply_bytes. "
            "Raise them."
        )
    return rows


def _listing(info: ModelInfo, limits: TableLimits, *, is_private: bool) -> _Listing:
    columns = [
        replies.Column(
            column.name,
            column.type,
            column.nullable,
            list(column.categories) if is_private and column.categories else None,
            column.ignored,
        )
        for column in info.columns
    ]
    common = (info.width, info.features, columns, limits)
    if info.task == "regressor":
        return _Listing(*common)
    return _ClassifierListing(*common, info.classes, info.has_probabilities)


def _description(info: ModelInfo, max_rows: int) -> str:
    order = f" in this order: {', '.join(info.features)}" if info.features else ""
    is_plain = all(column == Column(column.name) for column in info.columns)
    cells = "finite numbers" if is_plain else "values"
    sentences = [f"Send 1 to {max_rows} rows of {info.width} {cells}{order}."]
    if info.features:
        sentences.append("A row may also be an object with those keys.")
    if any(column.nullable and not column.ignored for column in info.columns):
        sentences.append("Where a column allows it, null is a missing value.")
    if any(column.categories for column in info.columns):
        sentences.append("/v1/models shows an approved key each column's categories.")
    if info.classes:
        subject = "The probabilities are those of" if info.has_probabilities else "The classes are"
        sentences.append(f"{subject}: {', '.join(map(str, info.classes))}.")
    return " ".join(sentences)


def _example(info: ModelInfo) -> Any:
    row = info.example or list(map(_placeholder, info.columns))
    is_named = info.features and not info.takes_only_numbers
    return dict(zip(info.features or (), row, strict=True)) if is_named else row


def _placeholder(column: Column) -> Cell:
    return None if column.categories and column.nullable else _PLACEHOLDERS[column.type]
