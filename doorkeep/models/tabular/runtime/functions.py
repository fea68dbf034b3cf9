"""Element-wise functions, and the check of what they give."""

from collections.abc import Callable

import numpy as np

from doorkeep.models.tabular.runtime.section import Array, OutOfRange, Step


def rounded_exp(values: Array) -> Array:
    """Rounded from double precision, float32 gets the same last bit as from C's expf."""
    result: Array = np.exp(values, dtype=np.float64).astype(values.dtype, copy=False)
    return result


def _open_unit_interval(values: Array) -> Array:
    margin = np.finfo(values.dtype).eps
    result: Array = values.clip(margin, 1 - margin)
    return result


_NUMPY = (
    "absolute", "arcsinh", "arctan", "cbrt", "ceil", "cos", "exp", "exp2", "expm1", "floor", "log",
    "log10", "log1p", "log2", "negative", "reciprocal", "rint", "sign", "sin", "sinh", "sqrt",
    "square", "tanh", "trunc",
)  # fmt: skip
NUMPY_FUNCTIONS: dict[str, Callable[[Array], Array]] = {name: getattr(np, name) for name in _NUMPY}
_FUNCTIONS: dict[str, Callable[[Array], Array]] = NUMPY_FUNCTIONS | {
    "rounded_exp": rounded_exp,
    "exp10": lambda values: 10.0**values,
    "flush_to_zero": lambda values: np.where(np.abs(values) <= np.float32(1e-35), 0.0, values),
    "float32": lambda values: values.astype(np.float32).astype(np.float64),
    "logit": lambda values: np.log(values / (1 - values)),
    "open_unit_interval": _open_unit_interval,
    "signed_square": lambda values: values * np.abs(values),
    "sublinear": lambda values: np.where(values == 0, 0, np.log(values) + 1),
    "softplus": lambda values: np.logaddexp(0, values),
}


class Function(Step, tag="function"):
    name: str

    def __call__(self, values: Array) -> Array:
        return _FUNCTIONS[self.name](values)


class InFloat32(Step, tag="in_float32"):
    """One step after another, each on float32, and with its result rounded to that."""

    steps: tuple[Step, ...]

    @property
    def multiplications(self) -> int:
        return 2 * sum(step.multiplications for step in self.steps)

    def __call__(self, values: Array) -> Array:
        for step in self.steps:
            values = step(values.astype(np.float32, copy=False))
        return values.astype(np.float32, copy=False).astype(np.float64)


class RangeCheck(Step, tag="range_check"):
    """Refuses what the original would, before a comparison or a clip can hide it."""

    limit: float
    allow_nan: bool

    def __call__(self, values: Array) -> Array:
        sizes = np.abs(values)
        OutOfRange.unless(~(sizes > self.limit) if self.allow_nan else sizes <= self.limit)
        return values
