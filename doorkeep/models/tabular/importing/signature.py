"""The names of a model's features and classes: its own, or those that its owner gives."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from sklearn.pipeline import FeatureUnion

from doorkeep.errors import DoorkeepError
from doorkeep.models.tabular.importing.inputs import as_label
from doorkeep.models.tabular.importing.registry import is_passthrough, unwrapped
from doorkeep.models.tabular.info import Column, Label

_ORDER = "in the order in which it was fitted"


def first_steps(fitted: Any) -> Iterator[Any]:
    """Everything that is handed the caller's rows as they are, outermost first."""
    fitted = unwrapped(fitted)
    yield fitted
    parts = (
        fitted.transformer_list if type(fitted) is FeatureUnion else vars_of(fitted).get("steps")
    )
    inner = [step for _, step in parts or () if not is_passthrough(step) and step != "drop"]
    inner += [each.estimator for each in vars_of(fitted).get("calibrated_classifiers_", ())]
    if hasattr(fitted, "response_method"):
        inner.append(vars_of(fitted).get("estimator_", fitted.estimator))
    if "regressor_" in vars_of(fitted):
        inner.append(fitted.regressor_)
    if inner:
        yield from first_steps(inner[0])


def vars_of(fitted: Any) -> dict[str, Any]:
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
    """0 for what is unfitted or no model at all, which its converter then says."""
    return 1 if takes_bare_texts(fitted) else int(_first(fitted, "n_features_in_") or 0)


def declared_columns(fitted: Any, given: Sequence[Column] | None) -> list[Column]:
    own, width = own_names(fitted), width_of(fitted)
    if given is None or not width:
        # Nothing shows the type of a column that the model drops, and a string can hold anything.
        columns = [Column(own[index] if own else None, "string") for index in range(width)]
    elif len(given) != width:
        raise DoorkeepError(
            f"The model has {width} features, and {len(given)} are named. Name each, {_ORDER}."
        )
    else:
        columns = list(given)
        _require_same_names(own, columns)
    for name, count in Counter(c.name for c in columns if c.name is not None).items():
        if count > 1:
            raise DoorkeepError(f"The model has {count} features named '{name}'. Rename and refit.")
    return columns


def classes_of(fitted: Any, given: Sequence[Label] | None) -> tuple[Label, ...]:
    own = list(unwrapped(fitted).classes_)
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


def _require_same_names(own: list[str] | None, columns: list[Column]) -> None:
    for name, column in zip(own or (), columns, strict=False):
        # LightGBM turns the spaces in a name into underscores.
        if name not in (column.name, str(column.name).replace(" ", "_")):
            raise DoorkeepError(
                f"The model names its own features, and has '{name}' where '{column.name}' is "
                f"given. Give its own names, {_ORDER}, or none."
            )
