"""Tables as people save them. The one reader behind `train` and `predict`."""

from doorkeep.tables.layout import TableOptions, name_key
from doorkeep.tables.numbers import NumberColumns, NumberError, is_missing, readings
from doorkeep.tables.table import Row, Table, listed, quoted

__all__ = [
    "NumberColumns",
    "NumberError",
    "Row",
    "Table",
    "TableOptions",
    "is_missing",
    "listed",
    "name_key",
    "quoted",
    "readings",
]
