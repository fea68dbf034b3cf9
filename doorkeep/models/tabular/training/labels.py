"""A label column's cells: as classes, spelled as the file spells them, or as quantities."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Set
from dataclasses import dataclass, replace
from itertools import compress
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from doorkeep.errors import DoorkeepError
from doorkeep.replies import Label
from doorkeep.tables import NA_MARKERS, Table, is_missing, listed, normalized, quoted, readings
from doorkeep.tables.cells import whole_numbers
from doorkeep.tables.frame import FEW_VALUES, Frame

Task = Literal["classify", "regress"]

MAX_CLASSES = 1000
_MIN_ROWS_TO_REGRESS = 10


@dataclass(frozen=True, repr=False, eq=False)
class LabelColumn:
    """`numbers` are given for a regression, with NaN for a gap."""

    table: Table
    name: str
    cells: list[str]
    lines: NDArray[np.int64]
    numbers: NDArray[np.float64] | None

    @classmethod
    def read(cls, frame: Frame, column: int, numbers: NDArray[np.float64] | None) -> Self:
        cells = [*map(normalized, frame.cells(column))]
        name = quoted(frame.table.names[column])
        return cls(frame.table, name, cells, np.array(frame.lines), numbers)

    def missing(self, *, with_markers: bool) -> NDArray[np.bool_]:
        if self.numbers is not None:
            return np.isnan(self.numbers)
        gaps = {"", *(NA_MARKERS if with_markers else ())}
        return np.array([cell in gaps for cell in self.cells])

    def only(self, rows: NDArray[np.bool_]) -> Self:
        numbers = None if self.numbers is None else self.numbers[rows]
        return replace(
            self, cells=[*compress(self.cells, rows)], lines=self.lines[rows], numbers=numbers
        )

    def first_place(self, label: str) -> str:
        return self.table.describe_lines([self.lines[self.cells.index(label)]])

    def error(self, problem: str, row: int | None = None) -> DoorkeepError:
        line = None if row is None else int(self.lines[row])
        return self.table.error(f"column {self.name} {problem}", line)


def is_quantity(frame: Frame, column: int) -> bool:
    """Whole numbers that each have several rows are classes, however many."""
    if frame.infer_type(column) != "number":
        return False
    counts = Counter(cell.strip() for cell in frame.cells(column) if not is_missing(cell))
    single = sum(count == 1 for count in counts.values())
    if len(counts) <= FEW_VALUES:
        return 2 * single > counts.total()
    fractions = (value % 1 for cell in counts for value in readings(cell).values())
    return single > 0 or len(counts) > MAX_CLASSES or any(fractions)


def quantities(label: LabelColumn) -> NDArray[np.float64]:
    numbers = label.numbers
    assert numbers is not None
    if len(numbers) < _MIN_ROWS_TO_REGRESS:
        raise label.error(
            f"has {len(numbers)} values, and a regression needs {_MIN_ROWS_TO_REGRESS}. Add rows, "
            "or name a column of classes with --label."
        )
    if numbers.min() == numbers.max():
        raise label.error("has a single value. Name another column with --label.")
    if np.count_nonzero(numbers) > 3 and abs(numbers[:-1].sum() - numbers[-1]) < 1e-3 * abs(
        numbers[-1]
    ):
        raise label.error("holds the sum of the rows above. Remove the row of totals.", -1)
    return numbers


def classes(label: LabelColumn, *, keep_rare: bool) -> tuple[tuple[Label, ...], NDArray[np.intp]]:
    """Sorted, so that the order of the rows does not decide their order; and each row's index."""
    counts = Counter(label.cells)
    _check_counts(label, counts, keep_rare=keep_rare)
    in_order: list[Label] = [*whole_numbers(counts)]
    in_order.sort()
    ranks = {str(each): rank for rank, each in enumerate(in_order)}
    return tuple(in_order), np.array([*map(ranks.__getitem__, label.cells)], np.intp)


def _check_counts(label: LabelColumn, counts: Counter[str], *, keep_rare: bool) -> None:
    if len(counts) == 1:
        raise label.error(
            f"has a single class, {quoted(label.cells[0])}, and a classifier needs two or more. "
            "Add rows, or name another column with --label."
        )
    fix = "Name the column of classes with --label; or, for plain numbers, give --task regress."
    if len(counts) > MAX_CLASSES:
        raise label.error(f"has more than {MAX_CLASSES:,} different values. {fix}")
    rare = [cell for cell, count in counts.items() if count == 1]
    if len(rare) == len(counts) or (2 * len(rare) > counts.total() and not keep_rare):
        raise label.error(
            f"has {len(counts):,} different values in {counts.total():,} rows, such as "
            f"{quoted(rare[0])}, which is too few rows for each class. {fix}"
        )
    if rare and not keep_rare:
        others = f" The same holds for {listed([*map(quoted, rare[1:])])}." if rare[1:] else ""
        quantity = " If it is a quantity, give --task regress." * all(map(readings, counts))
        raise label.error(
            f"has the label {quoted(rare[0])} in no other row.{others} Correct a typing slip or "
            f"remove a totals row; or, if the class is real, add --keep-rare.{quantity}",
            label.cells.index(rare[0]),
        )


def check_na(label: LabelColumn, gap_markers: Set[str]) -> None:
    """NA may be North America. It is in doubt only if the file marks other gaps so."""
    for marker in sorted((NA_MARKERS & gap_markers).intersection(label.cells)):
        raise label.error(
            f"holds {quoted(marker)}, which could be a class or a missing value. "
            "Add --na-labels keep or --na-labels drop.",
            label.cells.index(marker),
        )


def class_notes(label: LabelColumn, *, task_was_given: bool) -> list[str]:
    spellings = dict.fromkeys(label.cells)
    notes = [
        f"{quoted(marker)} ({label.first_place(marker)}) is a class. If it marks a missing label, "
        "add --na-labels drop."
        for marker in sorted(NA_MARKERS.intersection(spellings))
    ]
    if not task_was_given and len(spellings) > FEW_VALUES // 2 and all(map(readings, spellings)):
        notes.append(f"If {label.name} is a quantity and not a class, add --task regress.")
    return notes + [
        f"{quoted(first)} and {quoted(other)} ({label.first_place(other)}) are two classes."
        for first, other in look_alikes(spellings)
    ]


def look_alikes(spellings: Iterable[str]) -> list[tuple[str, str]]:
    """Pairs such as cat and Cat, or 1 and 1.0, which were probably meant as one."""
    firsts: dict[str, str] = {}
    pairs = []
    for spelling in spellings:
        folded = unicodedata.normalize("NFKC", spelling).casefold().removesuffix(".0").rstrip(".")
        if (first := firsts.setdefault(folded, spelling)) != spelling:
            pairs.append((first, spelling))
    return pairs
