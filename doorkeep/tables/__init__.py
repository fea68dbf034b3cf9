"""Tables as people save them. The one reader behind `train`, `predict` and `import --sample`.

`RowReader` streams typed rows. `doorkeep.tables.frame`, which needs numpy, holds typed columns.
"""

from doorkeep.replies import ColumnType
from doorkeep.tables.cells import NA_MARKERS, Cell, is_missing, normalized
from doorkeep.tables.layout import TableOptions
from doorkeep.tables.messages import listed, quoted
from doorkeep.tables.names import name_key
from doorkeep.tables.numbers import CellError, NumberColumns, readings
from doorkeep.tables.row_reader import Field, RowReader
from doorkeep.tables.source import Row
from doorkeep.tables.table import Table

__all__ = [
    "NA_MARKERS",
    "Cell",
    "CellError",
    "ColumnType",
    "Field",
    "NumberColumns",
    "Row",
    "RowReader",
    "Table",
    "TableOptions",
    "is_missing",
    "listed",
    "name_key",
    "normalized",
    "quoted",
    "readings",
]
