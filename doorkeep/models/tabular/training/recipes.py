"""The scikit-learn pipelines that `train` fits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from doorkeep.models.tabular.training.datasets import MAX_CATEGORIES, Dataset
from doorkeep.tables.frame import TypedColumn

ModelName = Literal["mlp", "trees", "linear"]

_ROWS_FOR_EARLY_STOPPING = 2000
_ROWS_OF_EACH_CLASS_FOR_EARLY_STOPPING = 10
_GAPS_WORTH_A_FLAG = 10  # with fewer, the flag only lets a model learn those rows by heart


@dataclass(frozen=True)
class Recipe:
    """`hidden` and `epochs` are an MLP's."""

    model: ModelName = "mlp"
    hidden: Sequence[int] = (128, 64)
    epochs: int = 2000
    seed: int = 0

    def candidates(self, data: Dataset, targets: NDArray[Any]) -> list[Any]:
        """One or two unfitted pipelines for the rows that have these targets.

        Against overfitting, a large table stops early. A small one has no rows to spare for that,
        and gets a choice between a flexible model and a restrained one, in that order.
        """
        is_classifier = data.classes is not None
        stops_early = len(targets) >= _ROWS_FOR_EARLY_STOPPING and (
            not is_classifier
            or bool(np.bincount(targets).min() >= _ROWS_OF_EACH_CLASS_FOR_EARLY_STOPPING)
        )
        if self.model == "mlp":
            estimators = self._networks(is_classifier, stops_early)
        elif self.model == "trees":
            estimators = self._boosted_trees(is_classifier, stops_early, len(targets))
        else:
            estimators = [_linear_model(is_classifier)]
        return [make_pipeline(self._preprocessor(data.columns), each) for each in estimators]

    def _preprocessor(self, columns: Sequence[TypedColumn]) -> Any:
        groups: dict[str, list[int]] = {}
        for index, column in enumerate(columns):
            groups.setdefault(_group_of(column), []).append(index)
        if groups.keys() == {"numbers"}:
            return self._transformer("numbers")
        branches = [(group, self._transformer(group), indexes) for group, indexes in groups.items()]
        return ColumnTransformer(branches, sparse_threshold=0 if self.model == "trees" else 0.1)

    def _transformer(self, group: str) -> Any:
        """Only a column that has gaps is given a way to take them."""
        if group == "categories":
            return OneHotEncoder(
                handle_unknown="infrequent_if_exist", max_categories=MAX_CATEGORIES
            )
        if self.model == "trees":  # they need no scale, and learn which way a gap goes
            return "passthrough"
        if group == "numbers":
            return StandardScaler(copy=False)
        imputer = SimpleImputer(strategy="median", add_indicator=group == "numbers with many gaps")
        return make_pipeline(StandardScaler(copy=False), imputer)

    def _networks(self, is_classifier: bool, stops_early: bool) -> list[Any]:
        from sklearn.neural_network import MLPClassifier, MLPRegressor

        networks = [
            (MLPClassifier if is_classifier else MLPRegressor)(
                hidden_layer_sizes=tuple(self.hidden),
                alpha=weight_decay,
                early_stopping=stops_early,
                learning_rate_init=0.003,
                n_iter_no_change=15,
                max_iter=self.epochs,
                random_state=self.seed,
            )
            for weight_decay in ([1e-4] if stops_early else [0.1, 2])
        ]
        if is_classifier:
            return networks
        return [TransformedTargetRegressor(each, transformer=StandardScaler()) for each in networks]

    def _boosted_trees(self, is_classifier: bool, stops_early: bool, rows: int) -> list[Any]:
        from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

        kind = HistGradientBoostingClassifier if is_classifier else HistGradientBoostingRegressor
        common = {"early_stopping": stops_early, "random_state": self.seed}
        if stops_early:
            return [kind(max_iter=500, **common)]
        leaf = min(max(rows // 20, 1), 20)  # with the default, 20, a tiny table is never split
        restraints = {"learning_rate": 0.05, "max_depth": 4, "max_features": 0.5}
        return [
            kind(min_samples_leaf=leaf, **common),
            kind(min_samples_leaf=min(leaf, 10), **restraints, **common),
        ]


def _group_of(column: TypedColumn) -> str:
    if column.type == "string":
        return "categories"
    if (gaps := column.missing.sum()) >= _GAPS_WORTH_A_FLAG:
        return "numbers with many gaps"
    return "numbers with few gaps" if gaps else "numbers"


def _linear_model(is_classifier: bool) -> Any:
    from sklearn.linear_model import LogisticRegression, Ridge

    return LogisticRegression(max_iter=1000) if is_classifier else Ridge()
