"""Whether a model was fitted on float32, which decides on which side of a split a value falls.

Most steps show it by the type of what they learnt. A StandardScaler does not, but the thresholds
after it were made from its output. Only the arithmetic that made them leads to exactly those
numbers again from the short decimals that tables hold.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from doorkeep.models.tabular.importing.features import Features, Link
from doorkeep.models.tabular.importing.inputs import Input, Inputs
from doorkeep.models.tabular.importing.thresholds import for_float32_inputs, just_below
from doorkeep.models.tabular.runtime.compose import Chain
from doorkeep.models.tabular.runtime.functions import InFloat32
from doorkeep.models.tabular.runtime.section import Array, Step

_THRESHOLDS_OF_A_MODEL, _FEWEST_OF_A_COLUMN = 2_000, 4


class Splitting(NamedTuple):
    """How a library comes by its thresholds."""

    # The threshold that it puts between two neighbouring values.
    between: Callable[[Array, Array], Array]
    is_double: bool = False
    is_midpoint: bool = False
    # The cells that are tried have up to so many digits, and are so many units of the last away.
    digits: int = 11
    reach: int = 20
    # The most that one threshold counts, against float32 and for it.
    weights: tuple[int, int] = (-3, 6)


def _below_float32(_low: Array, high: Array) -> Array:
    return for_float32_inputs(just_below(high.astype(np.float32)).astype(float))


def _halfway(low: Array, high: Array, stored_as: type = float) -> Array:
    total = np.add(low.astype(np.float32), high.astype(np.float32), dtype=float)
    return for_float32_inputs((total / 2).astype(stored_as).astype(float))


AT_A_VALUE = Splitting(lambda low, _: low, is_double=True)
ABOVE_A_VALUE = Splitting(lambda low, _: np.nextafter(low, np.inf), is_double=True)
BELOW_A_FLOAT32 = Splitting(_below_float32)
# A midpoint of values that are no neighbours is hit by chance, so it takes many to tell.
HALFWAY = Splitting(_halfway, is_midpoint=True, digits=4, reach=1, weights=(-1, 1))
HALFWAY_IN_FLOAT32 = HALFWAY._replace(between=partial(_halfway, stored_as=np.float32))


def weigh(features: Features, position: int, thresholds: Array, splitting: Splitting) -> None:
    """Record how many fewer digits explain each threshold, if the cells were float32."""
    feature = features.items[position]
    column = feature.column
    if column is None or column.earlier or not (feature.path or splitting.is_double):
        return
    values, counts = np.unique(thresholds, return_counts=True)
    most = max(_THRESHOLDS_OF_A_MODEL // len(features), _FEWEST_OF_A_COLUMN)
    values = values[np.argsort(-counts, kind="stable")]
    values = values[np.abs(feature.cells_for(values)) < np.finfo(np.float32).max][:most]
    cells = _decimals_near(feature.cells_for(values), splitting)
    plain = _digits(Chain(tuple(link.step for link in feature.path)), cells, values, splitting)
    for name, way in _float32_ways(feature.path).items():
        saved = plain - _digits(way, cells, values, splitting)
        # To hit a double is no chance, however many digits it takes.
        saved[(saved > 0) & (plain <= splitting.digits) & splitting.is_double] = 0
        column.gains[name] += saved[saved != 0].clip(*splitting.weights).tolist()


def _float32_ways(path: Sequence[Link]) -> dict[str, Step]:
    """One float64 or int64 column among float32 ones makes most steps compute all in float64."""

    def first_in_float32(count: int) -> Step:
        narrow = InFloat32(tuple(link.on_float32 for link in path[:count]))
        return Chain((narrow, *(link.step for link in path[count:])))

    ways = {"rounded": first_in_float32(0), "together": first_in_float32(len(path))}
    if leading := len([*takewhile(lambda link: link.keeps_type, path)]):
        ways["alone"] = first_in_float32(leading)
    return ways


def _decimals_near(cells: Array, splitting: Splitting) -> Array:
    """For each number of digits and each cell, a run of neighbours."""
    first_place = -np.floor(np.log10(np.abs(cells).max(initial=0) or 1))
    places = first_place + np.arange(splitting.digits)[:, np.newaxis, np.newaxis]
    steps = np.arange(-splitting.reach, splitting.reach + 1)
    units = cells[:, np.newaxis] * 10**places
    wholes = np.rint(units) + steps
    if splitting.is_midpoint:  # Any finer pair has the same midpoint, and says nothing.
        fits = np.abs(2 * units - np.rint(2 * units)) < 0.02
        wholes = np.where(fits & (fits.cumsum(axis=0) == 1), wholes, np.nan)
    # Both powers are whole numbers, so that this gives what reading the decimal would.
    decimals: Array = wholes * 10 ** np.maximum(-places, 0) / 10 ** np.maximum(places, 0)
    return decimals


def _digits(way: Step, cells: Array, limits: Array, splitting: Splitting) -> Array:
    """The fewest digits of two cells, at most two units apart, that give each threshold."""
    with np.errstate(all="ignore"):
        values = way(cells.reshape(-1, 1)).reshape(cells.shape)
        found = np.dstack([splitting.between(values[..., :-n], values[..., n:]) for n in (1, 2)])
    hits = (found == limits[:, np.newaxis]).any(axis=2)
    return np.where(hits.any(axis=0), hits.argmax(axis=0) + 1, splitting.digits + 3)


def settle(inputs: Inputs, *, is_one_array: bool) -> None:
    """Give each column the precision that the evidence shows."""
    grouped = {column for group in inputs.groups for column in group}
    for group in [*inputs.groups, *([each] for each in inputs.columns if each not in grouped)]:
        _judge(group)
    if is_one_array and any(each.precision == "float32" for each in inputs.columns):
        for column in inputs.columns:
            column.precision = "float32"


def to_reproduce(inputs: Inputs, *, is_one_array: bool, only_rounds: bool) -> list[int]:
    """Keep a precision only where it can change an answer. Gives the columns that are rounded.

    Without trees or ranks a model has no jumps, and float32 would only add noise to its answers.
    """
    columns = inputs.columns
    strings = {each for each in columns if each.holds_strings}
    obstacles = strings | {each for each in columns if each.needs_float64}
    for column in columns:
        is_hindered = only_rounds or (bool(obstacles) if is_one_array else column in obstacles)
        if column in strings or not (inputs.has_trees or inputs.has_ranks):
            column.precision = "float64"
        elif column.precision == "float32" and is_hindered:
            column.precision = "rounded"
    return [each.position for each in columns if each.precision != "float64"]


def _judge(group: Sequence[Input]) -> None:
    together = [gain for column in group for gain in column.gains["together"]]
    apart = sum(max(sum(each.gains["rounded"]), sum(each.gains["alone"]), 0) for each in group)
    for column in group:
        rounded, alone = column.gains["rounded"], column.gains["alone"]
        if (_is_convincing(together) and sum(together) > apart) or (
            _is_convincing(alone) and sum(alone) > sum(rounded)
        ):
            column.precision = "float32"
        elif column.precision == "float64" and _is_convincing(rounded):
            column.precision = "rounded"


def _is_convincing(gains: Sequence[int]) -> bool:
    """Well beyond what as many chance hits and misses would add up to."""
    return bool(sum(gains) > 2 + 2 * len(gains) ** 0.5)
