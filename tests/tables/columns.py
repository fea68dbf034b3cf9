from doorkeep.tables.frame import Frame


def read_columns(table, columns=None, known_types=()):
    columns = columns or table.data_columns
    frame = Frame(table, columns)
    return frame.typed({column: frame.infer_type(column) for column in columns} | dict(known_types))


def cells_in(column):
    """As JSON carries them."""
    values = (column.values == 1 if column.type == "boolean" else column.values).tolist()
    return [None if gap else value for value, gap in zip(values, column.missing, strict=True)]
