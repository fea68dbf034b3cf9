"""A made-up table with every kind of column, and ways to compare a model with its original."""

import warnings

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from doorkeep.models.tabular.checkpoint import load_model, save_model
from doorkeep.models.tabular.importing import Conversion

PORTS = ["Secretport", "Hidden Bay", "Quay-7", "Rareton"]
NUMBERS, CATEGORIES = ["age", "fare", "siblings"], ["port", "deck", "alone"]


def passengers(seed=0, count=160):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": random.normal(30, 12, count).round(1),
            "fare": random.lognormal(3, 1, count).round(2),
            "siblings": random.poisson(1, count),
            "port": random.choice(PORTS, count, p=[0.5, 0.3, 0.17, 0.03]),
            "deck": random.choice([101, 202, 303], count),
            "alone": random.random(count) < 0.5,
            "name": [f"Passenger {number}" for number in range(count)],
        }
    )
    frame.loc[random.random(count) < 0.15, "age"] = np.nan
    frame.loc[random.random(count) < 0.1, "port"] = np.nan
    return frame


def targets(frame, kind):
    """Something to learn from every column: "two" or "three" classes, or a "number"."""
    signal = frame.age.fillna(50) / 20 + np.log(frame.fare) - frame.siblings / 2 + frame.alone
    signal += 1.5 * (frame.port == PORTS[1]) + (frame.deck == 202) + np.sin(np.arange(len(frame)))
    if kind == "number":
        return np.exp(signal / 3)
    labels = ["no", "yes"] if kind == "two" else ["low", "middle", "high"]
    return pd.qcut(signal, len(labels), labels=labels).astype(str)


FRAME = passengers()


def prepared(model, encoder=None, **options):
    """The pipeline of every tutorial. It drops `name`."""
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    encoder = encoder or OneHotEncoder(handle_unknown="ignore")
    parts = [("numbers", numbers, NUMBERS), ("categories", encoder, CATEGORIES)]
    return make_pipeline(ColumnTransformer(parts, **options), model)


def fitted(model, kind="two", frame=FRAME, **options):
    with warnings.catch_warnings(action="ignore"):
        return model.fit(frame, targets(FRAME, kind), **options)


def assert_same_answers(ours, original, rows, tolerance=1e-9):
    with warnings.catch_warnings(action="ignore"):
        expected = np.ravel(original.predict(rows))
        if ours.info.task == "regressor":
            floor = tolerance * np.median(np.abs(expected))
            np.testing.assert_allclose(ours.predict(rows), expected, rtol=tolerance, atol=floor)
            return
        assert ours.predict(rows).tolist() == expected.tolist()
        if ours.info.has_probabilities:
            probabilities = original.predict_proba(rows)
            np.testing.assert_allclose(ours.predict_proba(rows), probabilities, 0, tolerance)


def reopened(original, rows, path):
    """Import, save and load, and compare on `rows`: all together, and one alone."""
    conversion = Conversion(original)
    save_model(conversion.predictor, path, overwrite=True)
    loaded = load_model(path)
    assert loaded.info == conversion.predictor.info
    for part in (rows, rows[:1]):
        assert_same_answers(loaded, original, part, conversion.tolerance)
    return loaded
