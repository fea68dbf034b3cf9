"""Pipelines over typed columns, as a data scientist fits them."""

from functools import cache

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

pd = pytest.importorskip("pandas")


@cache
def models():
    """Both drop `owner`. The classifier has no probabilities, and refuses unseen towns."""
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "owner": "someone",
            "area": np.where(np.arange(60) % 9, generator.uniform(40, 200, 60), np.nan),
            "town": generator.choice(["Oslo", "NA", "7"], 60),
            "garden": generator.random(60) < 0.5,
        }
    )
    prices = frame.area.fillna(90) * 3 + 100 * (frame.town == "NA") + 40 * frame.garden

    def fit(unknown, estimator, labels):
        columns = make_column_transformer(
            (SimpleImputer(), ["area"]),
            (OneHotEncoder(handle_unknown=unknown), ["town", "garden"]),
        )
        return make_pipeline(columns, estimator).fit(frame, labels)

    return {
        "price": fit("ignore", LinearRegression(), prices),
        "strict": fit("error", RidgeClassifier(), np.where(prices > 400, "dear", "cheap")),
    }
