"""Feature selectors, which once fitted only keep some columns."""

from typing import Any

from sklearn import feature_selection
from sklearn.utils import get_tags

from doorkeep.models.tabular.importing.features import Features
from doorkeep.models.tabular.importing.registry import Transformed, transformer
from doorkeep.models.tabular.importing.transformers.compose import as_given_by, selection


@transformer(
    feature_selection.GenericUnivariateSelect,
    feature_selection.RFE,
    feature_selection.RFECV,
    feature_selection.SelectFdr,
    feature_selection.SelectFpr,
    feature_selection.SelectFromModel,
    feature_selection.SelectFwe,
    feature_selection.SelectKBest,
    feature_selection.SelectPercentile,
    feature_selection.SequentialFeatureSelector,
    feature_selection.VarianceThreshold,
)
def selector(fitted: Any, features: Features) -> Transformed:
    check = features.range_check(allow_nan=get_tags(fitted).input_tags.allow_nan)
    steps, selected = selection(as_given_by(fitted, features), fitted.get_support(indices=True))
    return Transformed([check, *steps], selected)
