"""Which kind of file a name stands for."""

from collections.abc import Sequence
from pathlib import Path

from doorkeep.errors import DoorkeepError
from doorkeep.tables.delimited import DelimitedSource
from doorkeep.tables.layout import TableOptions
from doorkeep.tables.source import Source

_WORKBOOKS = frozenset({".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"})
_PARQUET = frozenset({".parquet", ".pq"})
_NOT_READ = frozenset(
    {".arrow", ".bz2", ".feather", ".json", ".jsonl", ".numbers", ".pkl", ".xz", ".zip", ".zst"}
)


def open_source(path: Path, options: TableOptions, expected: Sequence[str]) -> Source:
    suffix = path.suffix.lower()
    if path.exists() and not path.is_file():
        raise DoorkeepError(f"{path} is not a regular file. Give the path of one saved table.")
    if suffix in _NOT_READ:
        raise DoorkeepError(
            f"{path}: {suffix} files are not read. Give a CSV file, plain or gzipped, a workbook "
            "or a Parquet file."
        )
    if suffix in _WORKBOOKS:
        from doorkeep.tables.workbook import WorkbookSource

        _check_options(path, options, "a workbook", "header_line", "sheet")
        return WorkbookSource(path, options, expected)
    if suffix in _PARQUET:
        from doorkeep.tables.parquet import ParquetSource

        _check_options(path, options, "a Parquet file")
        return ParquetSource(path, options)
    _check_options(path, options, "a CSV file", "encoding", "delimiter", "decimal", "header_line")
    return DelimitedSource(path, options, expected)


def names_plain_text(path: Path) -> bool:
    """False for a name that promises another format."""
    return path.suffix.lower() not in _WORKBOOKS | _PARQUET | _NOT_READ | {".gz"}


def _check_options(path: Path, options: TableOptions, kind: str, *allowed: str) -> None:
    for name, default in vars(TableOptions()).items():
        if name not in allowed and getattr(options, name) != default:
            raise DoorkeepError(f"{path} is {kind}. Leave out --{name.replace('_', '-')}.")
