"""Converters of the steps before a model. Importing a module registers its converters."""

from doorkeep.models.tabular.importing.transformers import (  # noqa: F401
    compose,
    decomposition,
    distributions,
    encoders,
    functions,
    imputers,
    polynomial,
    scalers,
    selectors,
    text,
)
