"""A label column's cells as classes, spelled as the file spells them."""

import re
import unicodedata
from array import array
from collections.abc import Set

import numpy as np
from numpy.typing import NDArray

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.info import Label
from doorkeep.tables import NA_MARKERS, Table, listed, quoted

MAX_CLASSES = 1000
# Only what comes back from JSON spelled the same, in JavaScript too: not 007, +1 or 1.0.
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")


class Labels:
    def __init__(self, table: Table, column: int) -> None:
        self._table = table
        self._name = quoted(table.names[column])
        self._codes: dict[str, int] = {}
        self._first_lines: dict[str, int] = {}
        self._rows = array("q")

    def __len__(self) -> int:
        return len(self._rows)

    def add(self, label: str, line: int) -> None:
        label = unicodedata.normalize("NFC", label)
        if label not in self._codes:
            if len(self._codes) == MAX_CLASSES:
                raise self._not_classes(f"more than {MAX_CLASSES:,}")
            self._codes[label] = len(self._codes)
            self._first_lines[label] = line
        self._rows.append(self._codes[label])

    def classes_and_targets(self) -> tuple[tuple[Label, ...], NDArray[np.intp]]:
        """Sorted, so that the order of the rows does not decide the order of the classes."""
        kind: type[int] | type[str] = int if all(map(_INTEGER.fullmatch, self._codes)) else str
        spellings = sorted(self._codes, key=kind)
        ranks = np.argsort([self._codes[label] for label in spellings])
        return tuple(map(kind, spellings)), ranks[np.frombuffer(self._rows, np.int64)]

    def check_counts(self, *, keep_rare: bool) -> None:
        if len(self._codes) == 1:
            raise self._table.error(
                f"column {self._name} has a single class, {quoted(next(iter(self._codes)))}, and a "
                "classifier needs two or more. Add rows, or name another column with --label."
            )
        counts = np.bincount(self._rows)
        rare = [label for label, code in self._codes.items() if counts[code] == 1]
        if len(rare) == len(self._codes) or (2 * len(rare) > len(self) and not keep_rare):
            raise self._not_classes(f"{len(self._codes):,}")
        if rare and not keep_rare:
            others = f" The same holds for {listed([*map(quoted, rare[1:])])}." if rare[1:] else ""
            raise self._table.error(
                f"no other row has the label {quoted(rare[0])} in column {self._name}.{others} "
                "Correct a typing slip or remove a totals row; or, if the class is real, add "
                "--keep-rare.",
                self._first_lines[rare[0]],
            )

    def check_na(self, missing_markers: Set[str]) -> None:
        """NA may be North America. It is in doubt only if the file marks missing numbers so."""
        for label in sorted(NA_MARKERS & missing_markers & self._codes.keys()):
            raise self._table.error(
                f"the label {quoted(label)} in column {self._name} could be a class or a missing "
                "value. Add --na-labels keep or --na-labels drop.",
                self._first_lines[label],
            )

    def notes(self) -> list[str]:
        notes = [
            f"{quoted(label)} (line {self._first_lines[label]}) is a class. If it marks a missing "
            "label, add --na-labels drop."
            for label in sorted(NA_MARKERS & self._codes.keys())
        ]
        first_spellings: dict[str, str] = {}
        for label, line in self._first_lines.items():
            folded = unicodedata.normalize("NFKC", label).casefold().removesuffix(".0").rstrip(".")
            if (first := first_spellings.setdefault(folded, label)) != label:
                notes.append(f"{quoted(first)} and {quoted(label)} (line {line}) are two classes.")
        return notes

    def _not_classes(self, count: str) -> DoorkeepError:
        return self._table.error(
            f"column {self._name} has {count} different values in {len(self):,} rows, which is too "
            "few rows for each class. Add rows, or name the column of classes with --label."
        )
