"""The held-out scores of `doorkeep train` beside those of a plain scikit-learn script."""

import warnings
from collections.abc import Mapping
from pathlib import Path
from statistics import mean
from typing import Any, get_args

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.harness import note, print_table
from doorkeep.models.tabular.info import Scores
from doorkeep.models.tabular.training.fitting import Training
from doorkeep.models.tabular.training.labelled_table import Selection, read_dataset
from doorkeep.models.tabular.training.recipes import ModelName, Recipe

# Each table's labels, and the columns that would give a label away.
LABELS: dict[str, dict[str, list[str]]] = {
    "titanic": {"survived": ["alive"]},
    "penguins": {"species": [], "body_mass_g": []},
    "diamonds": {"price": [], "cut": []},
}


def plain_model(frame: Any, model: str, is_classifier: bool, seed: int) -> Any:
    """What scikit-learn's guide suggests for mixed columns, with default settings."""
    numbers = list(frame.select_dtypes("number"))
    others = [name for name in frame if name not in numbers]
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    preprocessor = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
        (make_pipeline(SimpleImputer(strategy="most_frequent"), one_hot), others),
    )
    network = TransformedTargetRegressor(
        MLPRegressor(random_state=seed), transformer=StandardScaler()
    )
    regressor, classifier = {
        "mlp": (network, MLPClassifier(random_state=seed)),
        "trees": (
            HistGradientBoostingRegressor(random_state=seed),
            HistGradientBoostingClassifier(random_state=seed),
        ),
        "linear": (LinearRegression(), LogisticRegression(max_iter=1000)),
    }[model]
    return make_pipeline(preprocessor, classifier if is_classifier else regressor)


def compare(path: Path, label: str, drop: list[str], model: ModelName, seeds: int) -> list[str]:
    note(f"{path.name}, {label}, {model}")
    data, _ = read_dataset(path, Selection(label, drop=drop, na_labels="drop"))
    frame = pd.read_csv(path).drop(columns=drop).dropna(subset=label)
    labels = frame.pop(label)
    ours, theirs = [], []
    for seed in range(seeds):
        training = Training(data, Recipe(model, seed=seed))
        scores, held = training.run().scores, training.held_out
        ours.append(scores.accuracy if isinstance(scores, Scores) else scores.r2 or 0)
        plain = plain_model(frame, model, data.classes is not None, seed)
        with warnings.catch_warnings(action="ignore"):
            theirs.append(plain.fit(frame[~held], labels[~held]).score(frame[held], labels[held]))
    gaps = 100 * np.subtract(ours, theirs)
    return [
        f"{path.stem}: {label} ({'accuracy' if data.classes else 'R2'})",
        model,
        f"{100 * mean(ours):.1f}",
        f"{100 * mean(theirs):.1f}",
        f"{gaps.mean():+.1f}",
        f"{gaps.min():+.1f} to {gaps.max():+.1f}",
    ]


def print_scores(paths: Mapping[str, Path], seeds: int) -> None:
    print_table(
        f"Held-out scores on the same rows, in points (mean of {seeds} seeds)",
        ["Data", "Model", "doorkeep train", "Script", "Difference", "Over the seeds"],
        [
            compare(path, label, drop, model, seeds)
            for name, path in paths.items()
            for label, drop in LABELS[name].items()
            for model in get_args(ModelName)
        ],
    )
