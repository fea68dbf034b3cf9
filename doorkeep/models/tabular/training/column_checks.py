"""Columns that would give good-looking scores, or none, and a model that fails on new rows."""

import re
import shlex
from collections.abc import Iterator, Sequence, Set

import numpy as np

from doorkeep.models.tabular.training.datasets import MAX_CATEGORIES, Dataset
from doorkeep.models.tabular.training.labels import look_alikes
from doorkeep.tables import Table, listed, quoted, readings
from doorkeep.tables.frame import FEW_VALUES, TypedColumn

_MIN_ROWS_TO_JUDGE = 10
_WORDS_IN_FREE_TEXT = 5
_ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uuid|guid)|id[\W_].*|unnamed: \d+)|.*[a-z](Id|ID)")
_DATE = re.compile(r"(\d{1,4}[-/. ](\d{1,2}|[^\W\d]{3,9})[-/. ]\d{1,4}|\d{1,2}:\d\d)([T :].*)?")
_AMOUNT = re.compile(r"[-+(<>~]?[^\w\s]?\s*-?[\d., ]*\d\s*[^\d\s]{0,5}")


def refuse_unusable(table: Table, columns: Sequence[TypedColumn], vouched_for: Set[str]) -> None:
    """Names them all at once, so that one more run is enough."""
    if empty := [column.name for column in columns if column.missing.all()]:
        raise table.error(
            f"there are no values in column {listed([*map(quoted, empty)])}. Add {_drop(empty)}."
        )
    doubts = {each.name: _doubt(each) for each in columns if each.name not in vouched_for}
    if found := {name: doubt for name, doubt in doubts.items() if doubt}:
        raise table.error(
            "a model would learn nothing from these columns that holds for new rows.\n"
            + "".join(f"  {quoted(name)} {doubt}.\n" for name, doubt in found.items())
            + f"Add {_drop([*found])}. To train on such a column as it is, name it with --keep."
        )


def notes(data: Dataset) -> Iterator[str]:
    for kind, noun in (("string", "Categories"), ("boolean", "True or false")):
        if names := [quoted(column.name) for column in data.columns if column.type == kind]:
            yield f"{noun}: {listed(names)}."
    gaps = ((column.name, column.missing.sum()) for column in data.columns)
    if counts := [f"{quoted(name)} ({count:,})" for name, count in gaps if count]:
        yield f"Missing values, which callers may also send: {listed(counts)}."
    for column in data.columns:
        name = quoted(column.name)
        for first, other in look_alikes(column.categories)[:1]:
            yield f"{quoted(first)} and {quoted(other)} are two categories of {name}."
        if len(column.categories) > MAX_CATEGORIES:
            yield (
                f"{name} has {len(column.categories):,} categories. All but the "
                f"{MAX_CATEGORIES - 1} commonest count as one."
            )
        if _counts_upwards(column):
            yield (
                f"Column {name} only counts upwards. If it numbers the rows, the "
                f"scores will flatter the model: add {_drop([column.name])}."
            )
        elif _repeats_label(column, data):
            yield (
                f"Warning: column {name} is the label under another name. Unless "
                f"callers will know it, add {_drop([column.name])}."
            )


def _doubt(column: TypedColumn) -> str | None:
    if len(column.values) < _MIN_ROWS_TO_JUDGE:
        return None
    return _doubt_about_text(column) if column.type == "string" else _doubt_about_numbers(column)


def _doubt_about_numbers(column: TypedColumn) -> str | None:
    """In a file sorted by class, row numbers give high scores and a worthless model."""
    values = column.values[~column.missing]
    if column.type == "boolean" or (values % 1).any():
        return None
    count, rows = len(np.unique(values)), len(column.values)
    numbers_the_rows = values.min() in (0, 1) and count == np.ptp(values) + 1 == rows
    if numbers_the_rows or (_ID_NAME.fullmatch(column.name) and 2 * count > rows):
        return f"looks like an ID: {count:,} different whole numbers in {rows:,} rows"
    return None


def _doubt_about_text(column: TypedColumn) -> str | None:
    texts, present = column.categories, np.count_nonzero(~column.missing)
    if len(texts) <= FEW_VALUES and len(texts) < len(column.values):
        return None
    words = [text for text in texts if not readings(text)] or texts
    found = f"{len(texts):,} different values in {present:,}, such as {quoted(words[0])}"
    for pattern, noun in ((_DATE, "dates or times"), (_AMOUNT, "numbers with signs or units")):
        if 2 * sum(bool(pattern.fullmatch(word)) for word in words) > len(words):
            return f"looks like {noun}: {found}. Turn them into plain numbers"
    if np.mean([len(text.split()) for text in texts]) >= _WORDS_IN_FREE_TEXT:
        return f"looks like free text: {found}"
    if 2 * len(texts) > present or _ID_NAME.fullmatch(column.name):
        return f"looks like an ID or a name: {found}"
    if len(texts) - len(words) > FEW_VALUES:
        return f"looks like numbers mixed with words: {found}"
    return None


def _counts_upwards(column: TypedColumn) -> bool:
    values = column.values
    return (
        column.type == "number"
        and len(values) >= _MIN_ROWS_TO_JUDGE
        and bool((values[:-1] < values[1:]).all())
        and not (values % 1).any()
    )


def _repeats_label(column: TypedColumn, data: Dataset) -> bool:
    if data.classes is None:
        return column.type == "number" and np.array_equal(column.values, data.targets)
    if len(data.targets) < _MIN_ROWS_TO_JUDGE * len(data.classes):
        return False
    by_class = np.empty(len(data.classes), column.values.dtype)
    by_class[data.targets] = column.values
    differ = len(set(by_class)) == len(by_class)
    return differ and bool((by_class[data.targets] == column.values).all())


def _drop(names: Sequence[str]) -> str:
    return " ".join(f"--drop {shlex.quote(name)}" for name in names)
