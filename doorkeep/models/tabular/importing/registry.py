"""Which converter handles which class. A new one is a function with one of the two decorators."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, NamedTuple, TypeVar

from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection._search import BaseSearchCV  # the base of all four; no public name
from sklearn.utils.validation import check_is_fitted

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.importing.features import Features
from doorkeep.models.tabular.runtime.section import Step
from doorkeep.models.tabular.runtime.tasks import Classification, Regression

WAY_OUT = (
    "A Python program can serve the model as it is, with .model(path, estimator, native=True)."
)
# Their converters import them, so each is loaded only for a model that comes from it.
_LIBRARIES = ("catboost", "lightgbm", "xgboost")


class Unsupported(DoorkeepError):
    """Names what cannot be reproduced."""

    def __init__(self, what: str, advice: str = "") -> None:
        super().__init__(" ".join(filter(None, [f"Cannot import {what}.", advice, WAY_OUT])))


class Transformed(NamedTuple):
    steps: list[Step]
    features: Features


@dataclass(frozen=True, eq=False)
class Converted:
    steps: list[Step]
    estimator: Step
    task: Classification | Regression
    origin: str = ""


Transformer = Callable[[Any, Features], Transformed]
Estimator = Callable[[Any, Features], Converted]
_Converter = TypeVar("_Converter")

# By exact class: a subclass may compute anything.
_TRANSFORMERS: dict[type, Transformer] = {}
_ESTIMATORS: dict[type, Estimator] = {}


def transformer(*kinds: type) -> Callable[[Transformer], Transformer]:
    return _registering(_TRANSFORMERS, kinds)


def estimator(*kinds: type) -> Callable[[Estimator], Estimator]:
    return _registering(_ESTIMATORS, kinds)


def convert_transformer(fitted: Any, features: Features, name: str = "") -> Transformed:
    if is_passthrough(fitted):
        return Transformed([], features)
    fitted = unwrapped(fitted)
    return _find(_TRANSFORMERS, fitted, name, "a step before the model")(fitted, features)


def convert_estimator(fitted: Any, features: Features, name: str = "") -> Converted:
    fitted = unwrapped(fitted)
    converted = _find(_ESTIMATORS, fitted, name, "the model")(fitted, features)
    return replace(converted, origin=converted.origin or type(fitted).__name__)


def is_passthrough(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")


def unwrapped(fitted: Any) -> Any:
    """The model inside any wrappers that add nothing to its answers."""
    if isinstance(fitted, BaseSearchCV):
        if not hasattr(fitted, "best_estimator_"):
            raise DoorkeepError(
                f"{type(fitted).__name__} holds no fitted model. Fit it, with refit=True."
            )
        return unwrapped(fitted.best_estimator_)
    if type(fitted) is FrozenEstimator:
        return unwrapped(fitted.estimator)
    if (library := type(fitted).__module__.partition(".")[0]) in _LIBRARIES:
        return import_module(f"{__package__}.boosters.{library}").adapted(fitted)
    return fitted


def require_fitted(fitted: Any, place: str) -> None:
    try:
        check_is_fitted(fitted)
    except NotFittedError as error:
        raise DoorkeepError(f"{place} is not fitted. Call fit() on it first.") from error


def _registering(
    table: dict[type, _Converter], kinds: tuple[type, ...]
) -> Callable[[_Converter], _Converter]:
    def register(converter: _Converter) -> _Converter:
        table.update(dict.fromkeys(kinds, converter))
        return converter

    return register


def _find(table: dict[type, _Converter], fitted: Any, name: str, role: str) -> _Converter:
    place = f"{type(fitted).__name__} (step '{name}')" if name else type(fitted).__name__
    if type(fitted) not in table:
        raise Unsupported(f"{place} as {role}")
    # A pipeline's steps are checked one by one, so that the message names the right one.
    if hasattr(fitted, "fit") and not hasattr(fitted, "steps"):
        require_fitted(fitted, place)
    return table[type(fitted)]
