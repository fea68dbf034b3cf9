import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from safetensors.numpy import save_file
from scipy.special import erf, expit, softmax

from doorkeep.errors import DoorkeepError
from tests.models.text import tiny

TEXT = "Much obliged, my friend 😀"
ACTIVATIONS = {
    "gelu": lambda x: x * (1 + erf(x / 2**0.5)) / 2,
    "gelu_new": lambda x: x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2,
    "relu": lambda x: np.maximum(x, 0),
}


def textbook_scores(family, weights, text, activation="gelu"):
    """The whole encoder for one text in float64, with none of the graph's short cuts."""
    embeddings, layers, head = tiny.module_names(family)
    ids = tiny.TOKENIZERS[family]().encode(text).ids

    def dense(x, name):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(x, name):
        spread = np.sqrt(x.var(-1, keepdims=True) + (1e-12 if family == "distilbert" else 1e-5))
        x = (x - x.mean(-1, keepdims=True)) / spread
        return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    places = np.arange(len(ids)) + (2 if "roberta" in family else 0)
    x = weights[f"{embeddings}.word_embeddings.weight"][ids].astype(float)
    x += weights[f"{embeddings}.position_embeddings.weight"][places]
    x += weights.get(f"{embeddings}.token_type_embeddings.weight", [0])[0]
    x = norm(x, f"{embeddings}.LayerNorm")
    for *qkv, out, first_norm, expand, contract, second_norm in layers:
        q, k, v = (dense(x, name).reshape(len(x), tiny.HEADS, -1).swapaxes(0, 1) for name in qkv)
        attended = softmax(q @ k.swapaxes(1, 2) / q.shape[-1] ** 0.5, axis=-1) @ v
        x = norm(x + dense(attended.swapaxes(0, 1).reshape(x.shape), out), first_norm)
        x = norm(x + dense(ACTIVATIONS[activation](dense(x, expand)), contract), second_norm)
    pool = ACTIVATIONS["relu"] if family == "distilbert" else np.tanh
    return expit(dense(pool(dense(x[0], head[0])), head[1]))


@pytest.fixture
def folder(tmp_path):
    return tiny.write_model(tmp_path / "model")


def graphs(tmp_path):
    return sorted(tmp_path.glob("cache/text/*/*.onnx"))


@pytest.mark.parametrize(
    ("family", "activation"),
    [*((family, "gelu") for family in tiny.CLASSES), ("bert", "gelu_new"), ("distilbert", "relu")],
)
def test_each_window_scores_as_its_text_does_in_a_textbook_encoder(
    load, tmp_path, family, activation
):
    option = "activation" if family == "distilbert" else "hidden_act"
    model = load(tiny.write_model(tmp_path / "model", family, **{option: activation}))
    weights = tiny.random_weights(family)
    for size in (32, model.card.max_window):
        for window in model.read(f"{TEXT} {tiny.prose(300)}", window_size=size).windows:
            expected = textbook_scores(family, weights, window.text, activation)
            assert list(window.scores.values()) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_batch_mates_do_not_change_a_score(load, folder, precision):
    loaded = load(folder, precision=precision).loaded
    inputs = [loaded.tokenizer.encoder()(tiny.prose(n, seed=n)) for n in (1, 40, 7, 7, 100)]
    alone = np.concatenate([loaded.runtime.forward([ids]) for ids in inputs])
    assert np.array(loaded.runtime.forward(inputs)) == pytest.approx(alone, abs=1e-6)


@pytest.mark.parametrize("family", ["roberta", "distilbert"])
def test_int8_is_close_to_fp32_and_says_what_it_is(load, tmp_path, family):
    folder, text = tiny.write_model(tmp_path / "model", family), tiny.prose(200)
    exact, rounded = load(folder), load(folder, precision="int8")
    error = np.abs(np.subtract(exact.scores(text), rounded.scores(text))).max()
    assert 0 < error < 0.02
    assert rounded.loaded.precision == "int8"
    assert rounded.loaded.fingerprint != exact.loaded.fingerprint


def test_shards_bfloat16_and_old_tensor_names_are_read(load, folder):
    weights = {n: t.astype(ml_dtypes.bfloat16) for n, t in tiny.random_weights("roberta").items()}
    (folder / "model.safetensors").unlink()
    index = {}
    for number, (name, tensor) in enumerate(weights.items()):
        old_name = name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")
        index[old_name] = f"model-{number}.safetensors"
        save_file({old_name: tensor}, folder / index[old_name])
    tiny.write_json(folder / "model.safetensors.index.json", {"weight_map": index})
    expected = textbook_scores("roberta", {n: t.astype(float) for n, t in weights.items()}, TEXT)
    assert load(folder).scores(TEXT)[0] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"classifier.out_proj.weight": None}, "part of the classifier head"),
        ({"classifier.dense.weight": None}, "part of the classifier head"),
        ({"roberta.encoder.layer.1.output.dense.bias": None}, "dense.bias is missing"),
        ({"roberta.encoder.layer.2.output.dense.bias": np.zeros(4)}, "has no place"),
        ({"classifier.dense.weight": np.zeros((4, 4))}, "has the shape"),
        ({"classifier.dense.bias": np.full(tiny.WIDTH, np.nan)}, "NaN"),
        ({"roberta.embeddings.word_embeddings.weight": np.zeros((9, tiny.WIDTH))}, "tokenizer"),
    ],
)
def test_weights_that_are_not_the_whole_model_stop_the_start(load, folder, change, complaint):
    weights = tiny.random_weights("roberta") | change
    tiny.write_weights(folder, {n: t for n, t in weights.items() if t is not None})
    with pytest.raises(DoorkeepError, match=complaint):
        load(folder)
    assert not list(folder.parent.rglob("*.part"))


def test_a_head_with_other_labels_than_the_config_stops_the_start(load, folder):
    with pytest.raises(DoorkeepError, match=r"has 2 labels, but its output has the shape \[3\]"):
        load(folder, labels=["yes", "no"])


def test_a_git_lfs_pointer_is_recognised(load, folder):
    (folder / "model.safetensors").write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(DoorkeepError, match="git lfs pull"):
        load(folder)


def test_the_graph_is_prepared_once_even_by_several_at_a_time(load, folder, tmp_path, caplog):
    caplog.set_level("INFO")
    with ThreadPoolExecutor(4) as pool:
        scores = [model.scores(TEXT) for model in pool.map(load, [folder] * 4)]
    assert scores == [scores[0]] * 4
    assert caplog.text.count("Preparing") == len(graphs(tmp_path)) == 1


@pytest.mark.parametrize("change", [{"seed": 1}, {"num_attention_heads": 2}])
def test_a_changed_model_replaces_its_graph_while_the_old_one_still_runs(
    load, folder, tmp_path, change
):
    old = load(folder)
    before = old.scores(TEXT)
    new = load(tiny.write_model(folder, **change))
    assert new.scores(TEXT) != before == old.scores(TEXT)
    assert new.loaded.fingerprint != old.loaded.fingerprint
    assert len(graphs(tmp_path)) == 1


@pytest.mark.parametrize("kept", [None, 0, 100, -4 * tiny.WIDTH])
@pytest.mark.parametrize("suffix", [".onnx", ".tensors", ".words"])
def test_a_damaged_cache_is_prepared_again(load, folder, tmp_path, suffix, kept):
    expected = load(folder).scores(TEXT)
    damaged = graphs(tmp_path)[0].with_suffix(suffix)
    start = damaged.read_bytes()[:kept]
    damaged.unlink()
    if kept is not None:
        damaged.write_bytes(start)
    assert load(folder).scores(TEXT) == expected


def test_the_fingerprint_follows_contents_and_thresholds_but_not_the_place(load, folder, tmp_path):
    first = load(folder).loaded.fingerprint
    assert load(tiny.write_model(tmp_path / "copy")).loaded.fingerprint == first
    assert load(folder, threshold=0.2).loaded.fingerprint != first


@pytest.mark.parametrize("file", ["model.onnx", "onnx/model.onnx"])
def test_a_folder_that_holds_an_export_is_served_from_it(load, tmp_path, file):
    model = load(tiny.write_keyword_model(tmp_path / "model", file))
    assert model.read("thanks").labels == ["gratitude"]
    assert model.loaded.precision == "as exported"


@pytest.mark.parametrize(
    ("export", "complaint"),
    [({"output": "probabilities"}, "to give logits"), ({"length": 128}, "takes any length")],
)
def test_an_export_that_does_not_fit_stops_the_start(load, tmp_path, export, complaint):
    with pytest.raises(DoorkeepError, match=complaint):
        load(tiny.write_keyword_model(tmp_path / "model", **export))


def test_an_export_does_not_see_its_tensor_file_being_replaced(load, tmp_path):
    path = tiny.write_keyword_model(tmp_path / "model") / "model.onnx"
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="model.onnx.data")
    model = load(path.parent)
    tiny.overwrite_in_place(path.with_name("model.onnx.data"))
    assert model.read("thanks").labels == ["gratitude"]


def test_cuda_never_falls_back_to_the_cpu(load, folder, monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CPUExecutionProvider"])
    with pytest.raises(DoorkeepError, match="needs a GPU build"):
        load(folder, device="cuda")


def test_idle_threads_use_no_processor_time(describe, folder, tmp_path):
    model = describe(folder)
    model.load(tmp_path / "cache", threads=2)
    model.read(tiny.prose(500))
    before = time.process_time()
    time.sleep(0.2)
    assert time.process_time() - before < 0.1


def test_torch_is_needed_only_by_what_our_graph_does_not_implement(folder, tmp_path):
    other = tiny.write_model(tmp_path / "other", hidden_act="mish")
    script = f"""
import pathlib, sys
sys.modules.update(torch=None, transformers=None, peft=None, huggingface_hub=None)
from doorkeep.models.text.settings import TextRoute
from doorkeep.models.text.classifier import TextClassifier
home = pathlib.Path({str(tmp_path)!r})
models = [TextClassifier(TextRoute(path="/a", model=m), home) for m in {[folder.name, other.name]}]
assert not {{"onnxruntime", "onnx", "tokenizers"}} & set(sys.modules)
for model in models:
    model.load(home / "cache", 1)
    print("loaded")
"""
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert ran.stdout == "loaded\n"
    assert "\"mish\", needs the 'adapters' extra" in ran.stderr
