"""Which of a table's columns are a model's features. An order is never assumed past names."""

from collections.abc import Sequence

from doorkeep.client.replies import Model
from doorkeep.errors import DoorkeepError
from doorkeep.tables import Table, listed, name_key, quoted


def feature_columns(
    table: Table, model: Model, chosen: Sequence[str], *, by_position: bool
) -> Sequence[int | None]:
    """The column of each feature. One that the model drops may have none."""
    if chosen:
        if by_position:
            raise DoorkeepError("Give --column or --by-position, not both.")
        if len(chosen) != model.width:
            raise DoorkeepError(f"Give --column {model.width} times, once for each feature.")
        return [table.column(name, "for --column") for name in chosen]
    if by_position or not table.has_header:
        return _by_position(table, model)
    if model.features:
        return _by_name(table, model)
    raise table.error(
        f"the model has no feature names to match the header with. Give --column for each of its "
        f"{model.width} features, in the order that it was fitted on; or add --by-position if the "
        f"file has just those, in that order. {table.describe_header()}"
    )


def _by_position(table: Table, model: Model) -> list[int]:
    columns = table.data_columns
    table.refuse_unnamed(columns, "Pick the features with --column.")
    if len(columns) != model.width:
        raise table.error(
            f"to be matched by position, the file needs just the model's {model.width} "
            f"features, in order. It has {len(columns)} columns: pick them with --column."
        )
    keys = [*map(name_key, model.features or ())]
    for place, column in enumerate(columns):
        if (
            table.has_header
            and (key := name_key(table.names[column])) in keys
            and key != keys[place]
        ):
            raise table.error(
                f"column {quoted(table.names[column])} is the model's feature "
                f"{keys.index(key) + 1}, but stands in place {place + 1}. Leave out --by-position."
            )
    return columns


def _by_name(table: Table, model: Model) -> list[int | None]:
    features = model.needed_features()
    found = table.lookup.match(features)
    if missing := [name for name in features if name not in found]:
        table.find(missing[0])  # says so if the name occurs twice
        raise table.error(
            f"the model needs a column for {listed([*map(quoted, missing)])}. "
            f"{table.describe_header()} Rename them, or give --column for each feature in the "
            "model's order."
        )
    return [found.get(name) for name in model.features or ()]
