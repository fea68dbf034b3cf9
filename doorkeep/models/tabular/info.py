"""What can be said about a table model: its columns, its classes and its scores."""

from typing import Literal

from msgspec import Struct

from doorkeep.replies import ColumnType as ColumnType
from doorkeep.replies import Label as Label

Cell = Label | None  # None is a missing value
Task = Literal["classifier", "regressor"]

CELL_RULES = {"number": "a finite number", "string": "a string", "boolean": "true or false"}


class Column(Struct, frozen=True, omit_defaults=True):
    """One input. A string column without categories is free text."""

    name: str | None = None
    type: ColumnType = "number"
    nullable: bool = False
    # These come from the owner's data, and are not for the public.
    categories: tuple[Label, ...] | None = None
    accepts_unseen: bool = False
    # The model takes a missing value here only as it takes any category that it never saw.
    null_is_unseen: bool = False
    # The original was fitted with this column and drops it, so any cell will do.
    ignored: bool = False

    @property
    def is_text(self) -> bool:
        return self.type == "string" and self.categories is None and not self.ignored


class ClassScores(Struct, frozen=True):
    """None stands for a score that no held-out row could measure."""

    precision: float | None
    recall: float | None
    f1: float | None
    rows: int


class Scores(Struct, frozen=True):
    """How a classifier did on rows that it was not fitted on."""

    accuracy: float
    per_class: tuple[ClassScores, ...]
    training_rows: int
    held_out_rows: int
    converged: bool


class RegressionScores(Struct, frozen=True):
    """How a regressor did on rows that it was not fitted on."""

    r2: float | None
    mean_absolute_error: float
    root_mean_squared_error: float
    training_rows: int
    held_out_rows: int
    converged: bool


class ModelInfo(Struct, frozen=True, kw_only=True):
    task: Task
    columns: tuple[Column, ...]
    classes: tuple[Label, ...] = ()  # a regressor has none
    has_probabilities: bool = True
    fingerprint: str = ""  # set by the import, and by loading
    # A row for the API description, which is public: never one of the owner's own.
    example: tuple[Cell, ...] | None = None
    origin: str = ""  # the steps that it was made from
    scores: Scores | None = None
    regression_scores: RegressionScores | None = None

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def features(self) -> tuple[str, ...] | None:
        """The columns' names. Either all have one or none has."""
        names = tuple(column.name for column in self.columns if column.name is not None)
        return names or None

    @property
    def takes_only_numbers(self) -> bool:
        """Whether a row is any numbers, with or without gaps, and so needs no encoding."""
        return all(
            column == Column(column.name, nullable=column.nullable) for column in self.columns
        )
