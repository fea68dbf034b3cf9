"""Quickly fitted scikit-learn models. They need not be good, only fitted."""

import warnings
from pathlib import Path

import numpy as np
from sklearn.datasets import load_iris
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline

ROWS, TARGETS = load_iris(return_X_y=True)
# Rows that no import has used as probes, many of them outside the fitted range.
OTHER_ROWS = np.vstack([ROWS, np.random.default_rng(7).normal(3, 6, (50, 4))])
IRIS_CHECKPOINT = Path(__file__).with_name("fixtures") / "iris-format-1.safetensors"


def mlp(hidden=(6, 5), seed=0, **options):
    return MLPClassifier(hidden, max_iter=8, learning_rate_init=0.05, random_state=seed, **options)


def fit(*steps, rows=ROWS, targets=TARGETS):
    model = make_pipeline(*steps) if steps[1:] else steps[0]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return model.fit(rows.copy(), targets)


def save_skops(model, name):
    import skops.io  # imports all of scikit-learn, so only in the worker that needs it

    skops.io.dump(model, name)
