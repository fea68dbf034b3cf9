"""Rows for the proof, drawn from the model alone, so that none of them is the owner's."""

import numpy as np

from doorkeep.models.tabular.encoding import UNSEEN, unseen_value
from doorkeep.models.tabular.importing.inputs import Input, Inputs
from doorkeep.models.tabular.info import Column
from doorkeep.models.tabular.runtime.section import Array

_MIN_ROWS, _ROWS, _MAX_ROWS = 200, 2_000, 20_000
_MAX_CELLS = 2_000_000
# The share of gaps and of unseen categories in a row, by turns.
_ODD_SHARES = (0.0, 0.1, 0.0, 0.4)


def synthetic_rows(inputs: Inputs) -> Array:
    """Encoded rows that sit on and beside thresholds, with gaps and with every category."""
    columns = [column.column() for column in inputs.columns]
    most_categories = max(len(column.categories or ()) for column in columns)
    wanted = min(max(_ROWS, 2 * most_categories), _MAX_ROWS)
    count = max(min(wanted, _MAX_CELLS // len(columns)), _MIN_ROWS)
    generator, shares = np.random.default_rng(0), np.resize(_ODD_SHARES, count)
    rows = np.zeros((count, len(columns)), object if any(c.is_text for c in columns) else float)
    for cells, source, column in zip(rows.T, inputs.columns, columns, strict=True):
        if column.ignored:
            continue
        cells[:] = _drawn(source, column, count, generator)
        if column.accepts_unseen and column.categories and column.type != "boolean":
            unseen = UNSEEN if column.type == "string" else float(unseen_value(column.categories))
            cells[generator.random(count) < shares] = unseen
        if column.nullable:
            cells[generator.random(count) < shares] = np.nan
    return rows


def _drawn(source: Input, column: Column, count: int, generator: np.random.Generator) -> Array:
    if column.categories is not None:
        is_string = column.type == "string"
        codes = np.array(range(len(column.categories)) if is_string else column.categories, float)
        # In turn, so that even the rarest is met: the plain rows are the even ones.
        in_turn = np.resize(generator.permutation(codes), count)
        return np.where(
            np.arange(count) % 2, generator.choice(codes, count), in_turn.repeat(2)[:count]
        )
    if column.type == "boolean":
        return generator.integers(0, 2, count).astype(float)
    pools = [pool for pool in source.probes if len(pool)] or [generator.standard_normal(count)]
    # Each step that asked for values gets an equal share, however many it asked for.
    candidates = np.array([generator.choice(pool, count) for pool in pools])
    drawn: Array = candidates[generator.integers(0, len(pools), count), np.arange(count)]
    return drawn
