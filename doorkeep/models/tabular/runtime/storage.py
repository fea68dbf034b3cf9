"""Sections as JSON, with their arrays set apart as named tensors."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from doorkeep.models.tabular.runtime import (
    boosting,
    calibration,
    combinations,
    compose,
    distributions,
    encoders,
    functions,
    impute,
    links,
    network,
    polynomial,
    probes,
    scaling,
    tasks,
    term_counts,
    trees,
)
from doorkeep.models.tabular.runtime.section import Array, Section

_MODULES = (
    boosting, calibration, combinations, compose, distributions, encoders, functions, impute, links,
    network, polynomial, probes, scaling, tasks, term_counts, trees,
)  # fmt: skip
SECTIONS: dict[str, type[Section]] = {
    str(kind.__struct_config__.tag): kind
    for module in _MODULES
    for kind in vars(module).values()
    if isinstance(kind, type) and issubclass(kind, Section) and kind.__struct_config__.tag
}


class UnknownSection(Exception):
    """A tag that a later release added."""


def to_stored(value: Any, name: str, tensors: dict[str, Array]) -> Any:
    """Adds the arrays in `value` to `tensors`, under names that start with `name`."""
    if isinstance(value, np.ndarray):
        tensors[name] = np.ascontiguousarray(value)
        return {"tensor": name}
    if isinstance(value, Section):
        fields = msgspec.structs.asdict(value).items()
        stored = {field: to_stored(inner, f"{name}.{field}", tensors) for field, inner in fields}
        return {"section": value.__struct_config__.tag, **stored}
    if isinstance(value, tuple):
        return [to_stored(inner, f"{name}.{index}", tensors) for index, inner in enumerate(value)]
    return value


def from_stored(stored: Any, tensors: Mapping[str, Array]) -> Any:
    if isinstance(stored, list):
        return tuple(from_stored(inner, tensors) for inner in stored)
    if not isinstance(stored, dict):
        return stored
    if "tensor" in stored:
        return tensors[stored["tensor"]]
    fields = {field: from_stored(inner, tensors) for field, inner in stored.items()}
    if (tag := fields.pop("section")) not in SECTIONS:
        raise UnknownSection(tag)
    return SECTIONS[tag](**fields)
