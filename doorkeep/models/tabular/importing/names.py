"""The names of a model's features and classes: its own, or those that its owner gives."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from sklearn.pipeline import FeatureUnion

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.importing.inputs import Input, Inputs, as_label
from doorkeep.models.tabular.importing.registry import is_passthrough, unwrapped
from doorkeep.models.tabular.info import Column, Label

_ORDER = "in the order in which it was fitted"


def first_steps(fitted: Any) -> Iterator[Any]:
    """Everything that is handed the caller's rows as they are, outermost first."""
    fitted = unwrapped(fitted)
    yield fitted
    parts = fitted.transformer_list if type(fitted) is FeatureUnion else _vars(fitted).get("steps")
    inner = [step for _, step in parts or () if not is_passthrough(step) and step != "drop"]
    inner += [each.estimator for each in _vars(fitted).get("calibrated_classifiers_", ())]
    if hasattr(fitted, "response_method"):
        inner.append(_vars(fitted).get("estimator_", fitted.estimator))
    if "regressor_" in _vars(fitted):
        inner.append(fitted.regressor_)
    if inner:
        yield from first_steps(inner[0])


def _vars(fitted: Any) -> dict[str, Any]:
    return getattr(fitted, "__dict__", {})


def own_names(fitted: Any) -> list[str] | None:
    names = _first(fitted, "feature_names_in_")
    if names is None:
        return None
    # What LightGBM calls the columns of a plain array.
    placeholders = [f"Column_{position}" for position in range(len(names))]
    return None if list(names) == placeholders else list(map(str, names))


def takes_bare_texts(fitted: Any) -> bool:
    """Whether its rows are single strings, as for a pipeline that starts with a vectorizer."""
    return any(hasattr(step, "build_analyzer") for step in first_steps(fitted))


def width_of(fitted: Any) -> int:
    """0 if it does not tell, as when it is unfitted or no model at all."""
    if takes_bare_texts(fitted):
        return 1
    return int(_first(fitted, "n_features_in_") or len(own_names(fitted) or ()))


def inputs_of(fitted: Any, given: Sequence[Column | str] | None) -> Inputs:
    """`given` has a name, or a name and a type, for each feature."""
    own, width = own_names(fitted), width_of(fitted)
    if given is None:
        columns = [Input(at, own[at] if own else None, None) for at in range(width)]
    elif width and len(given) != width:
        raise DoorkeepError(
            f"The model has {width} features, and {len(given)} are named. Name each, {_ORDER}."
        )
    else:
        columns = [
            Input(at, each, None) if isinstance(each, str) else Input(at, each.name, each)
            for at, each in enumerate(given)
        ]
        _require_same_names(own, columns)
    for name, count in Counter(c.name for c in columns if c.name is not None).items():
        if count > 1:
            raise DoorkeepError(f"The model has {count} features named '{name}'. Rename and refit.")
    return Inputs(columns)


def is_same_name(own: str, given: str | None) -> bool:
    """LightGBM turns the spaces in a name into underscores."""
    return own in (given, str(given).replace(" ", "_"))


def classes_of(own: Sequence[Any], given: Sequence[Label] | None) -> tuple[Label, ...]:
    classes = [label for label in map(as_label, own) if label is not None]
    if len(classes) < len(own):
        raise DoorkeepError(
            f"The model's classes are of type {type(own[0]).__name__}, which JSON cannot carry. "
            "Fit it on labels that are strings, numbers or booleans."
        )
    if len(classes) < 2:
        raise DoorkeepError("The model was fitted on a single class. Fit it on two or more.")
    if given is None:
        return tuple(classes)
    listed = ", ".join(map(str, classes))
    if isinstance(classes[0], str) and list(map(str, given)) != classes:
        raise DoorkeepError(f"The model names its own classes: {listed}. Leave out --classes.")
    if len(set(given)) != len(given) or len(given) != len(classes):
        raise DoorkeepError(f"Give {len(classes)} different class names, in this order: {listed}.")
    return tuple(given)


def _first(fitted: Any, attribute: str) -> Any:
    found = (getattr(step, attribute, None) for step in first_steps(fitted))
    return next((value for value in found if value is not None), None)


def _require_same_names(own: list[str] | None, columns: list[Input]) -> None:
    for name, column in zip(own or (), columns, strict=False):
        if not is_same_name(name, column.name):
            raise DoorkeepError(
                f"The model names its own features, and has '{name}' where '{column.name}' is "
                f"given. Give its own names, {_ORDER}, or none."
            )
