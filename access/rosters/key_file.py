"""The file that holds a roster's keys, and is the only place where their secrets are."""

from collections.abc import Sequence
from pathlib import Path

from doorkeep.access.rosters.roster import ADDED_COLUMNS, OWN_COLUMNS
from doorkeep.errors import DoorkeepError
from doorkeep.files import written_atomically
from doorkeep.tables import Table
from doorkeep.tables.formats import names_plain_text
from doorkeep.tables.writing import csv_cell

# Cells by heading.
KeyRow = dict[str, str]

_REQUIRED = (*OWN_COLUMNS, *ADDED_COLUMNS)


def read_key_file(path: Path) -> list[KeyRow]:
    """What earlier runs wrote. A file of any other kind is refused, since it would be replaced."""
    if not names_plain_text(path):
        raise DoorkeepError(f"Keys are written as CSV. Give --out {path.with_suffix('.csv')}.")
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return []
    try:
        return _read_rows(Table(path, expected=_REQUIRED))
    except DoorkeepError as error:
        raise DoorkeepError(
            f"{path} exists, and is not a file of keys as this command writes one. Give another "
            f"--out: those who have a key will get no second one.\n{error}"
        ) from error


def _read_rows(table: Table) -> list[KeyRow]:
    headings = {index: table.names[index] for index in table.data_columns}
    headings |= {table.column(name, "of a key"): name for name in _REQUIRED}
    return [{name: row.cells[at].strip() for at, name in headings.items()} for row in table.rows()]


def write_key_file(path: Path, rows: Sequence[KeyRow], wants_bom: bool = False) -> None:
    """On the disk when this returns."""
    others = dict.fromkeys(heading for row in rows for heading in row if heading not in _REQUIRED)
    headings = [*OWN_COLUMNS, *others, *ADDED_COLUMNS]
    lines = [headings, *([row.get(heading, "") for heading in headings] for row in rows)]
    text = "".join(",".join(map(csv_cell, cells)) + "\n" for cells in lines)
    with written_atomically(path.resolve(), overwrite=True, mode=0o600) as draft:
        draft.write_bytes(text.encode("utf-8-sig" if wants_bom and not text.isascii() else "utf-8"))
