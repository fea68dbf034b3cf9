"""Converters of scikit-learn's estimators. Importing a module registers its converters."""

from doorkeep.models.tabular.importing.estimators import (  # noqa: F401
    calibration,
    forests,
    gradient_boosting,
    linear,
    networks,
    wrappers,
)
