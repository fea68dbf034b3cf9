"""FunctionTransformer, with one of numpy's element-wise functions."""

from typing import Any

import numpy as np
from sklearn.preprocessing import FunctionTransformer

from doorkeep.models.tabular.importing.features import Feature, Features, Link
from doorkeep.models.tabular.importing.registry import Transformed, Unsupported, transformer
from doorkeep.models.tabular.importing.transformers.compose import only_at
from doorkeep.models.tabular.runtime.functions import NUMPY_FUNCTIONS, Function, InFloat32
from doorkeep.models.tabular.runtime.section import Step

_PAIRS = {
    "log": "exp", "log1p": "expm1", "log2": "exp2", "log10": "exp10", "sqrt": "square",
    "arcsinh": "sinh", "negative": "negative", "reciprocal": "reciprocal",
}  # fmt: skip
_INVERSES = _PAIRS | {inverse: name for name, inverse in _PAIRS.items()}
# IEEE 754 fixes their results to the last bit.
_PORTABLE = ("negative", "reciprocal", "sqrt", "square")


@transformer(FunctionTransformer)
def _function_transformer(fitted: Any, features: Features) -> Transformed:
    steps: list[Step] = []
    if fitted.validate:
        steps, features = [features.range_check()], features.as_one_array()
    # Flattening one column is how it gets from an imputer to a vectorizer.
    flattens = len(features) == 1 and fitted.func in (np.ravel, np.squeeze) and not fitted.kw_args
    if fitted.func is None or flattens:
        return Transformed(steps, features)
    function = numpy_function(fitted.func, fitted.kw_args)
    features.require_numbers()
    result = features.replaced(_after(function.name, feature) for feature in features)
    for feature in result:
        feature.probe_around(1)
    # On a DataFrame, numpy computes each column in its own type.
    narrow = [at for at, feature in enumerate(features) if feature.dtype == np.float32]
    wide = [at for at, feature in enumerate(features) if feature.dtype != np.float32]
    steps += only_at(features, narrow, [InFloat32((function,))]) + only_at(
        features, wide, [function]
    )
    return Transformed([*steps, result.range_check(allow_nan=True)], result)


def numpy_function(function: Any, arguments: Any) -> Function:
    name = getattr(function, "__name__", type(function).__name__)
    if NUMPY_FUNCTIONS.get(name) is not function or arguments:
        raise Unsupported(
            f"the function {name}{' with arguments' if arguments else ''}",
            f"These functions of numpy are known: {', '.join(NUMPY_FUNCTIONS)}.",
        )
    return Function(name)


def _after(name: str, feature: Feature) -> Feature:
    if name not in _INVERSES:
        return Feature(gaps=feature.gaps, dtype=feature.dtype)
    link = Link(Function(name), Function(name), Function(_INVERSES[name]), keeps_type=True)
    return feature.mapped(link, is_portable=name in _PORTABLE)
