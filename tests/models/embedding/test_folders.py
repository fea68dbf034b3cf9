"""What a folder says is followed, and what it leaves open or we cannot do stops the start."""

import json
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from doorkeep.errors import DoorkeepError, RequestError
from tests.models.embedding.tiny import LENGTH, write_embedder, write_module, write_reranker
from tests.models.text import tiny

TEXTS = ["the cold rain", "thanks my friend"]
DENSE = {"in_features": tiny.WIDTH, "out_features": 4, "bias": False}


@pytest.fixture
def folder(tmp_path):
    return write_embedder(tmp_path / "model")


def test_a_route_is_described_without_its_weights(embedder, folder):
    (folder / "model.safetensors").write_bytes(b"not read")
    listing = embedder(folder).listing
    assert (listing.dimensions, listing.normalized, listing.runtime) == (tiny.WIDTH, True, None)
    assert listing.limits.max_input_tokens == LENGTH


def test_the_length_is_the_routes_then_the_folders_and_never_past_the_architectures(
    embedder, folder
):
    def length(**settings):
        return embedder(folder, **settings).listing.limits.max_input_tokens

    assert (length(max_length=100), length(max_length=9999)) == (100, tiny.POSITIONS)
    (folder / "sentence_bert_config.json").unlink()
    tiny.write_json(folder / "tokenizer_config.json", {"model_max_length": 48})
    assert length() == 48
    tiny.write_json(folder / "tokenizer_config.json", {"model_max_length": 10**30})
    assert length() == tiny.POSITIONS


def test_pooling_is_never_guessed(embedder, folder):
    expected = embedder(folder).load().vectors(TEXTS)
    (folder / "modules.json").unlink()
    with pytest.raises(DoorkeepError, match="set the route's pooling"):
        embedder(folder)
    route = embedder(folder, pooling="mean", normalize=True).load()
    assert route.vectors(TEXTS) == pytest.approx(expected)


def test_the_route_can_turn_normalizing_off(embedder, folder):
    route = embedder(folder, normalize=False).load()
    assert route.listing.normalized is False
    assert np.linalg.norm(route.vectors(TEXTS), axis=1).min() > 2


def test_a_prompt_goes_before_the_text_and_only_when_it_is_asked_for(embedder, tmp_path):
    folder = write_embedder(tmp_path / "model", prompts={"passage": "the day ", "query": "a "})
    route = embedder(folder, prompts={"query": "my [SEP] "}).load()
    assert route.listing.input_types == ["query", "document", "passage"]
    assert route.vectors("rain", input_type="document") == pytest.approx(
        route.vectors("the day rain")
    )
    # The owner's prompt may hold a control token. The same from a caller is five characters.
    assert route.run(input="rain", input_type="query").tokens == 5
    assert route.run(input="my [SEP] rain").tokens == 9
    by_default = embedder(folder, default_prompt="document").load()
    assert by_default.vectors("rain") == pytest.approx(route.vectors("the day rain"))
    with pytest.raises(RequestError, match="one of: query, document, passage"):
        route.run(input="rain", input_type="other")


def test_a_dense_layer_is_applied_and_is_part_of_the_fingerprint(embedder, tmp_path):
    pooled = embedder(write_embedder(tmp_path / "plain", after=())).load().vectors(TEXTS)
    folder, fingerprints = write_embedder(tmp_path / "model", after=("Dense",)), set()
    for scale in (0.01, 0.02):
        weight = np.full((4, tiny.WIDTH), scale)
        write_module(folder / "2_Dense", DENSE, {"linear.weight": weight})
        route = embedder(folder).load()
        assert route.vectors(TEXTS) == pytest.approx(np.tanh(pooled @ weight.T), abs=1e-6)
        fingerprints.add(route.model.signature.fingerprint)
    assert len(fingerprints) == 2


def test_whatever_changes_a_vector_changes_the_fingerprint(embedder, folder):
    changes = [{"pooling": "cls"}, {"normalize": False}, {"prompts": {"query": "a"}}]
    changes += [{"long_inputs": "windows"}, {"max_length": 20}, {"precision": "int8"}]
    first, same, *others = (
        embedder(folder, **settings).load().model.signature.fingerprint
        for settings in ({}, {"max_inputs": 5}, *changes)
    )
    assert first == same
    assert len({first, *others}) == 1 + len(changes)


def test_int8_stays_close(embedder, folder):
    exact, rounded = (embedder(folder, precision=p).load().vectors(TEXTS) for p in ("fp32", "int8"))
    assert 0 < np.abs(exact - rounded).max() < 0.02


def test_a_named_export_gives_the_states_that_are_pooled(embedder, folder):
    table = np.random.default_rng(0).normal(size=(tiny.VOCABULARY, tiny.WIDTH)).astype(np.float32)
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "input_ids"], ["last_hidden_state"])],
        "states",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["batch", "length"])],
        [helper.make_tensor_value_info("last_hidden_state", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(table, "table")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)], ir_version=8)
    onnx.save(model, folder / "model.onnx")
    route = embedder(folder, onnx_file="model.onnx", normalize=False).load()
    expected = table[tiny.wordpiece().encode(TEXTS[0]).ids].mean(axis=0)
    assert route.vectors(TEXTS)[0] == pytest.approx(expected, abs=1e-6)


def _modules(*kinds, path="1_Pooling"):
    listed = [{"type": f"sentence_transformers.models.{kind}", "path": path} for kind in kinds]
    return [{**listed[0], "path": ""}, *listed[1:]]


@pytest.mark.parametrize(
    ("file", "content", "complaint"),
    [
        ("modules.json", [], "must begin with a Transformer"),
        ("modules.json", _modules("StaticEmbedding"), "must begin with a Transformer"),
        ("modules.json", [{"type": "own.Transformer"}], "must begin with a Transformer"),
        ("modules.json", _modules("Transformer", "LSTM"), "LSTM module where Pooling must be"),
        ("modules.json", _modules("Transformer", "Pooling", "Router"), "Router module after"),
        ("modules.json", _modules("Transformer", "Pooling", path="../x"), "the name of a folder"),
        ("1_Pooling/config.json", {}, "names no pooling mode"),
        ("1_Pooling/config.json", {"pooling_mode": "median"}, "pooling_mode must be"),
        ("2_Dense/config.json", DENSE | {"activation_function": "own.Tanh"}, "must be torch's"),
        ("2_Dense/config.json", DENSE | {"module_input_name": "token_embeddings"}, "pooled vector"),
        ("2_Dense/config.json", DENSE | {"out_features": 5}, "linear.weight has the shape"),
        ("2_Dense/config.json", DENSE | {"bias": True}, "linear.bias is missing"),
        ("2_Dense/model.safetensors", None, "has no 2_Dense/model.safetensors"),
        ("sentence_bert_config.json", {"max_seq_length": 8}, "takes only 8 tokens"),
        ("sentence_bert_config.json", {"query_length": 16}, "asks for query_length"),
        ("sentence_bert_config.json", {"modality_config": {"message": {}}}, "a chat template"),
        ("config_sentence_transformers.json", {"model_type": "SparseEncoder"}, "no single dense"),
        ("config_sentence_transformers.json", {"prompts": {"query": "a " * 20}}, "Shorten it"),
        ("config_sentence_transformers.json", {"default_prompt_name": "lost"}, "default_prompt"),
        ("config.json", tiny.config_of("bert") | {"auto_map": {"a": "b"}}, "never run"),
        ("config.json", tiny.config_of("bert") | {"num_hidden_layers": 1}, "has no place"),
        ("config.json", tiny.config_of("bert") | {"hidden_size": 16}, "16 numbers for each token"),
    ],
)
def test_a_folder_that_cannot_be_followed_stops_the_start(
    embedder, tmp_path, file, content, complaint
):
    folder = write_embedder(tmp_path / "model", after=("Dense",))
    write_module(folder / "2_Dense", DENSE, {"linear.weight": np.ones((4, tiny.WIDTH))})
    (folder / file).unlink() if content is None else tiny.write_json(folder / file, content)
    with pytest.raises(DoorkeepError, match=complaint):
        embedder(folder).load()


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"dimensions": [8, 64]}, "must be at most 32"),
        ({"default_prompt": "passage"}, "must be one of: query, document"),
        ({"base_url": "http://127.0.0.1:1"}, "base_url needs provider"),
        ({"provider": "ollama"}, "threads does not apply"),
        (
            {"provider": "ollama", "threads": None, "long_inputs": "truncate"},
            "long_inputs does not",
        ),
        ({"provider": "openai", "threads": None}, "api_key is required"),
        (
            {"provider": "openai", "threads": None, "base_url": "http://localhost:11434/v1"},
            'provider must be "ollama" at port 11434',
        ),
    ],
)
def test_a_setting_that_does_not_fit_is_named(embedder, folder, settings, complaint):
    with pytest.raises(DoorkeepError, match=complaint):
        embedder(folder, **settings)


def test_each_kind_refuses_the_others_folder(embedder, reranker, folder, tmp_path):
    with pytest.raises(DoorkeepError, match=r"\[\[embedding\]\]"):
        reranker(folder)
    with pytest.raises(DoorkeepError, match=r"\[\[reranker\]\]"):
        embedder(write_reranker(tmp_path / "cross"))


def test_a_classifier_with_several_outputs_needs_its_label_named(reranker, tmp_path):
    folder = write_reranker(tmp_path / "model", labels=("no", "yes"))
    for settings in ({}, {"label": "maybe"}):
        with pytest.raises(DoorkeepError, match="has the outputs no, yes"):
            reranker(folder, **settings)
    no, yes = (reranker(folder, label=name).load().scores("rain", TEXTS) for name in ("no", "yes"))
    assert no + yes == pytest.approx([1, 1])


def test_the_builders_routes_answer_without_torch(folder, tmp_path):
    program = """
import json, sys, doorkeep
app = doorkeep.app(instance="instance").allow_anonymous().embedding("/e", "./model")
client = app.reranker("/r", "./cross", lazy=True).request_log(False).wsgi().test_client()
replies = client.post("/e", json={"input": "a"}), client.post("/r", json={"query": "a", "documents": ["a"]})
print(json.dumps([*(each.status_code for each in replies), {"torch", "transformers"} & {*sys.modules}], default=list))
"""  # noqa: E501
    write_reranker(tmp_path / "cross")
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path)
    assert json.loads(printed) == [200, 200, []]
