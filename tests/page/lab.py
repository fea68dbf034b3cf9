"""A service with every kind of model, and with awkward text wherever its owner can put some."""

import warnings
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from doorkeep.models.tabular.checkpoint import save_model
from doorkeep.models.tabular.importing import from_sklearn
from tests.models.llm.samples import closing, opening, whole
from tests.models.text import tiny

MARKUP = '<img src=x onerror="alert(1)">&amp;'
TITLE = f"Lab </title>{MARKUP}"
FEATURES = [MARKUP, "__proto__", "7", 'Größe "in" cm\\', "it's $HOME"]
CLASSES = ["<b>bold</b>", "constructor", "שלום"]
# Every kind of quote, what shells expand, and text that clipboards and old code pages damage.
AWKWARD = (
    "It's \"cold\" \u2018here\u2019 $HOME `id` !! \\n \\ %s ${x} é 手很冷 🙂\n'@\nJSON\n"
    "\ttrue\u00a0\u202e\x1b"
)
LABELS = [*tiny.LABELS, MARKUP, "__proto__", *(f"label {number}" for number in range(23))]
PIXELS, DIGITS = 784, 30


def _write_classifier(path, rows, classes):
    pipeline = make_pipeline(StandardScaler(), MLPClassifier((4,), max_iter=5, random_state=0))
    with warnings.catch_warnings(action="ignore"):
        pipeline.fit(rows, (list(classes) * len(rows))[: len(rows)])
    save_model(from_sklearn(pipeline), path)
    return str(path)


def answer(exchange):
    """The provider's script: "Hello there", whole or streamed."""
    if exchange.received.json.get("stream"):
        exchange.begin()
        exchange.chunk(opening("openai", "Hello", " there"), closing("openai"), b"")
    else:
        exchange.reply(whole("openai", "Hello there"))


def llm_route(provider, **more):
    route = {"path": "/generate", "provider": "openai", "model": "m-1", "base_url": provider.url}
    return route | more


def lab_settings(folder, iris_file, provider):
    random = np.random.default_rng(0)
    named = pd.DataFrame(random.normal(size=(30, len(FEATURES))), columns=FEATURES)
    odd = _write_classifier(folder / "odd.safetensors", named, CLASSES)
    pixels = random.normal(size=(90, PIXELS))
    wide = _write_classifier(folder / "wide.safetensors", pixels, range(DIGITS))
    with mock.patch.object(tiny, "LABELS", LABELS):
        words = str(tiny.write_keyword_model(folder / "keywords"))
    odd_row = dict(zip(FEATURES, [1, -2.5, 3e-7, 1e21, 0], strict=True))
    return {
        "title": TITLE,
        # All visitors come from one address.
        "access": {"applications_per_hour": 100, "applications_per_day": 100},
        "limits": {"peer_gets_per_minute": 100_000},
        "classifier": [
            {"path": "/predict", "checkpoint": str(iris_file)},
            {"path": "/odd", "checkpoint": odd, "example": {"inputs": [odd_row]}},
            {"path": "/wide", "checkpoint": wide},
        ],
        "text": [
            {"path": "/v1/emotions", "model": words, "example": {"text": AWKWARD}},
            {"path": "/v1/everything", "model": words, "threshold": 0.01},
            {"path": "/v1/sensations", "model": words, "target_template": "{target}: "},
        ],
        "llm": [llm_route(provider, example={"prompt": AWKWARD, "temperature": 0.5})],
    }
