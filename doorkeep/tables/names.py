"""Finding columns by name. Letter case and spacing count only to settle a tie."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence

from doorkeep.tables.cells import normalized


def name_key(name: str) -> str:
    """Equal for "Body Mass (g)" and "body_mass_g"."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s_()\[\]]+", "_", folded).strip("_")


class ColumnNames:
    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._by_key = defaultdict(list)
        for index, name in enumerate(names):
            self._by_key[name_key(name)].append(index)

    def find_all(self, name: str) -> list[int]:
        alike = self._by_key.get(name_key(name), [])
        return [index for index in alike if self._is_exact(index, name)] or alike

    def match(self, wanted: Sequence[str]) -> dict[str, int]:
        """The column of each name that has exactly one. x and X never share a column."""
        found = {name: columns[0] for name in wanted if len(columns := self.find_all(name)) == 1}
        claims = Counter(found.values())
        return {
            name: index
            for name, index in found.items()
            if claims[index] == 1 or self._is_exact(index, name)
        }

    def _is_exact(self, index: int, name: str) -> bool:
        return normalized(self.names[index]) == normalized(name)
