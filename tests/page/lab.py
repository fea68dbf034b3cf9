"""A service with every kind of model, and with awkward text wherever its owner can put some."""

import sqlite3
import time
import warnings
from contextlib import closing as closed
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from doorkeep import money
from doorkeep.models.tabular.checkpoint import save_model
from doorkeep.models.tabular.importing import from_sklearn
from tests.models.llm.samples import closing, opening, whole
from tests.models.tabular.passengers import FRAME, PORTS, fitted, prepared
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
CONTACT = "lab@example.org"
# One port is named as markup, and one like a missing value.
PASSENGERS = FRAME.replace({PORTS[0]: MARKUP, PORTS[2]: "NA"})
FARES = fitted(prepared(Ridge()), "number", PASSENGERS)


def _write_classifier(path, rows, classes):
    pipeline = make_pipeline(StandardScaler(), MLPClassifier((4,), max_iter=5, random_state=0))
    with warnings.catch_warnings(action="ignore"):
        pipeline.fit(rows, (list(classes) * len(rows))[: len(rows)])
    return _write_model(path, pipeline)


def _write_model(path, model):
    save_model(from_sklearn(model), path)
    return str(path)


def answer(exchange):
    """The provider's script: "Hello there", whole or streamed."""
    if exchange.received.json.get("stream"):
        exchange.begin()
        exchange.chunk(opening("openai", "Hello", " there"), closing("openai"), b"")
    else:
        exchange.reply(whole("openai", "Hello there"))


def record(server, request_id, *rows):
    """Past use. Each of `rows` is days ago, route, requests, tokens and cost."""
    today = int(time.time() // 86_400)
    with closed(sqlite3.connect(server.database, timeout=30)) as database, database:
        database.executemany(
            "INSERT INTO usage VALUES (?, ?, ?, '', ?, ?, 0, 0, 0, 0, ?)",
            [(request_id, today - ago, *rest, money.parse(cost)) for ago, *rest, cost in rows],
        )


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
    encoder = str(tiny.write_model(folder / "encoder", "bert"))
    only_known = fitted(prepared(RidgeClassifier(), OneHotEncoder()), "two", PASSENGERS)
    strict = _write_model(folder / "survival", only_known)
    odd_row = dict(zip(FEATURES, [1, -2.5, 3e-7, 1e21, 0], strict=True))
    return {
        "title": TITLE,
        "owner_contact": CONTACT,
        "currency": "EUR",
        # All visitors come from one address.
        "access": {"applications_per_hour": 100, "applications_per_day": 100},
        "limits": {"peer_gets_per_minute": 100_000},
        "classifier": [
            {"path": "/predict", "checkpoint": str(iris_file)},
            {"path": "/odd", "checkpoint": odd, "example": {"inputs": [odd_row]}},
            {"path": "/wide", "checkpoint": wide},
            {"path": "/survival", "checkpoint": strict},
        ],
        "regressor": [{"path": "/fare", "checkpoint": _write_model(folder / "fare", FARES)}],
        "text": [
            {"path": "/v1/emotions", "model": words, "example": {"text": AWKWARD}},
            {"path": "/v1/everything", "model": words, "threshold": 0.01},
            {"path": "/v1/sensations", "model": words, "target_template": "{target}: "},
        ],
        "embedding": [{"path": "/vectors", "model": encoder, "pooling": "mean"}],
        "reranker": [{"path": "/warmest", "model": words, "label": "joy"}],
        "llm": [
            llm_route(
                provider,
                example={"prompt": AWKWARD, "temperature": 0.5},
                daily_tokens=5_000_000,
                timeout_ms=90_000,
                price={"input": 100, "output": 200},
            ),
            llm_route(provider, path="/shaky", model="m-2", fallback=["generate"]),
        ],
    }
