"""The real `InferenceClient`, with a route's URL as its model."""

import numpy as np
import pytest
from huggingface_hub import InferenceClient, constants
from huggingface_hub.errors import HfHubHTTPError

from tests.models.text import tiny
from tests.support.instance import UNLIMITED
from tests.support.manual import examples
from tests.support.server import Server

TEXTS = ["thanks my friend", "a cold day"]


@pytest.fixture(autouse=True)
def _only_loopback(monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("huggingface"))
    tiny.write_keyword_model(server.folder / "words")
    weights = tiny.random_weights("roberta")
    encoder = tiny.write_model(server.folder / "encoder")
    tiny.write_weights(encoder, {n: t for n, t in weights.items() if "classifier" not in n})
    embedding = {"model": "encoder", "pooling": "mean", "max_length": 32}
    options = {"prompts": {"query": "my "}, "dimensions": True, "long_inputs": "truncate"}
    server.configure(
        {
            "text": [
                {"path": "/v1/emotions", "model": "words", "activation": "sigmoid"},
                {"path": "/rivals", "model": "words", "activation": "softmax", "lazy": True},
            ],
            "embedding": [
                {"path": "/minilm", **embedding, "normalize": True},
                {"path": "/raw", **embedding, **options, "normalize": False},
            ],
        }
    )
    try:
        server.api_key = server.start().key(*UNLIMITED)
        server.client = lambda path: InferenceClient(server.url + path, token=server.api_key)
        server.own = lambda path, **body: server.post(path, server.api_key, json=body).json()
        yield server
    finally:
        server.kill()


def scores(labels):
    return [(each.label, each.score) for each in labels]


def test_text_classification_gives_the_routes_scores_best_first(server):
    classify = server.client("/v1/emotions").text_classification
    own = server.own("/v1/emotions", text="thanks, a warm day")["summary"]["max"]
    ranked = [(label, own[label]) for label in ("joy", "gratitude", "anger")]
    assert scores(classify("thanks, a warm day")) == ranked
    assert scores(classify("thanks, a warm day", top_k=1)) == ranked[:1]
    logits = [("joy", 4), ("gratitude", 3), ("anger", -4)]
    assert scores(classify("thanks, a warm day", function_to_apply="none")) == logits
    assert sum(x.score for x in classify("warm", function_to_apply="softmax")) == pytest.approx(1)
    several = server.own("/v1/emotions", inputs=TEXTS)
    assert [labels[0]["label"] for labels in several] == ["gratitude", "anger"]


@pytest.mark.parametrize(("path", "summary"), [("/v1/emotions", "max"), ("/rivals", "mean")])
def test_all_of_a_long_text_counts(server, path, summary):
    text = f"{tiny.prose(400)} thanks"
    labels = server.client(path).text_classification(text)
    assert dict(scores(labels)) == server.own(path, text=text)["summary"][summary]
    assert labels[0].label == "gratitude"


def test_feature_extraction_gives_the_routes_vectors(server):
    def own(path, **body):
        return np.float32([each["embedding"] for each in server.own(path, **body)["data"]])

    extract, raw = (server.client(path).feature_extraction for path in ("/minilm", "/raw"))
    np.testing.assert_array_equal(extract(TEXTS), own("/minilm", input=TEXTS), strict=True)
    assert extract(TEXTS[0], encoding_format="float").shape == (1, tiny.WIDTH)
    short = own("/raw", input=TEXTS, input_type="query", dimensions=8)
    np.testing.assert_array_equal(raw(TEXTS, prompt_name="query", dimensions=8), short)
    np.testing.assert_allclose(raw(TEXTS, normalize=True), extract(TEXTS), atol=1e-6)
    assert not np.allclose(raw(TEXTS, normalize=False), extract(TEXTS))


def test_a_text_is_cut_only_if_both_owner_and_caller_say_so(server):
    long, raw = tiny.prose(50), server.client("/raw").feature_extraction
    assert raw(long, truncate=True, truncation_direction="right").shape == (1, tiny.WIDTH)
    for path, truncate in (("/raw", None), ("/raw", False), ("/minilm", True)):
        with pytest.raises(HfHubHTTPError, match=r"inputs\[0\] has .* takes 32") as refused:
            server.client(path).feature_extraction(long, truncate=truncate)
        assert ("set truncate to true" in str(refused.value)) == (path == "/raw")


@pytest.mark.parametrize(
    "options",
    [
        {"normalize": False},
        {"truncation_direction": "left"},
        {"encoding_format": "base64"},
        {"prompt_name": "other"},
    ],
)
def test_an_option_that_cannot_be_honoured_is_refused_by_name(server, options):
    with pytest.raises(HfHubHTTPError, match=rf"invalid_input.*{next(iter(options))} must"):
        server.client("/minilm").feature_extraction("a", **options)


def test_the_manuals_example_runs_and_needs_a_key(server, monkeypatch, capsys):
    (example,) = examples("docs/huggingface.md", "python")
    monkeypatch.setenv("DOORKEEP_URL", server.url)
    monkeypatch.setenv("DOORKEEP_KEY", server.api_key)
    exec(example)
    assert capsys.readouterr().out.splitlines() == ["gratitude", f"(2, {tiny.WIDTH})"]
    monkeypatch.setenv("DOORKEEP_KEY", "dk_wrong")
    with pytest.raises(HfHubHTTPError, match="unauthorized"):
        exec(example)
