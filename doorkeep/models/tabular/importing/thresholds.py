"""Each library's way of comparing, restated as `value <= threshold` in double precision."""

import numpy as np

from doorkeep.models.tabular.runtime.section import Array


def for_float32_inputs(thresholds: Array) -> Array:
    """The largest doubles that are still at most `thresholds` once rounded to float32."""
    with np.errstate(over="ignore", invalid="ignore"):
        rounded = thresholds.astype(np.float32)
        below = np.where(rounded > thresholds, just_below(rounded), rounded)
        halfway = (below.astype(float) + np.nextafter(below, np.float32(np.inf))) / 2
        # A tie rounds to the even neighbour, which may be either.
        return np.where(halfway.astype(np.float32) <= below, halfway, just_below(halfway))


def just_below(values: Array) -> Array:
    """The next smaller number in the array's own precision."""
    with np.errstate(over="ignore"):
        result: Array = np.nextafter(values, values.dtype.type(-np.inf))
    return result
