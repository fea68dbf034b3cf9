"""Each window must score as transformers scores that window's text."""

import contextlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import snapshot_download
from safetensors import safe_open
from safetensors.numpy import save_file

from doorkeep.errors import DoorkeepError
from tests.models.text import tiny

torch = pytest.importorskip("torch", reason="needs the adapters extra")
transformers = pytest.importorskip("transformers", reason="needs the adapters extra")

SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
TEXT = (
    "Much obliged, my friend 😀! The cafe\u0301 was cold,\r\nand my hands hurt: 我的手很冷. "
    "Still, it was an unforgettably heart-warming day, and I would not trade it for anything. "
)


def assert_agrees(model, folder, text, prefix="", **options):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    reference = transformers.AutoModelForSequenceClassification.from_pretrained(
        folder, dtype=torch.float32
    )
    for size in (32, model.card.max_window):
        for window in model.read(text, window_size=size, **options).windows[:4]:
            inputs = tokenizer(prefix + window.text, return_tensors="pt")
            assert inputs.input_ids.shape[1] <= size
            with torch.inference_mode():
                logits = reference(**inputs).logits[0]
            is_multi = model.card.scorer.activation == "sigmoid"
            expected = logits.sigmoid() if is_multi else logits.softmax(0)
            assert list(window.scores.values()) == pytest.approx(expected.tolist(), abs=1e-4)


@pytest.fixture(autouse=True)
def one_thread():
    torch.set_num_threads(1)


@pytest.mark.parametrize("family", tiny.CLASSES)
def test_tiny_encoders_agree(load, tmp_path, family):
    folder = tiny.write_model(tmp_path / "model", family)
    model = load(folder, target_template="{target}: ")
    assert model.loaded.runtime_name == "onnx"
    assert_agrees(model, folder, f"my hand {tiny.prose(400)}", "hand: ", target="hand")


@pytest.mark.parametrize(
    ("config", "settings"),
    [({"is_decoder": True}, {}), ({"hidden_act": "mish"}, {}), ({}, {"runtime": "torch"})],
)
def test_an_option_beyond_our_graph_runs_on_torch_and_agrees(load, tmp_path, config, settings):
    folder = tiny.write_model(tmp_path / "model", "bert", **config)
    model = load(folder, **settings)
    assert model.loaded.runtime_name == "torch"
    assert_agrees(model, folder, tiny.prose(300))


@pytest.mark.parametrize("model_type", ["electra", "deberta-v2", "mpnet", "llama"])
def test_other_architectures_agree(load, tmp_path, model_type):
    sizes = tiny.config_of("bert")
    del sizes["model_type"], sizes["architectures"], sizes["pad_token_id"]
    config = transformers.AutoConfig.for_model(model_type, initializer_range=0.2, **sizes)
    torch.manual_seed(0)
    transformers.AutoModelForSequenceClassification.from_config(config).save_pretrained(tmp_path)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=tiny.wordpiece())
    tokenizer.save_pretrained(tmp_path)
    assert_agrees(load(tmp_path), tmp_path, tiny.prose(300))


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"classifier.weight": None}, "never filled at random"),
        ({"classifier.weight": np.zeros((7, tiny.WIDTH), np.float32)}, "never filled at random"),
        ({"attention_pool.weight": np.zeros(4, np.float32)}, "does not use"),
    ],
)
def test_torch_never_makes_up_or_drops_a_tensor(load, tmp_path, change, complaint):
    folder = tiny.write_model(tmp_path / "model", "bert")
    weights = tiny.random_weights("bert") | change
    tiny.write_weights(folder, {n: t for n, t in weights.items() if t is not None})
    with pytest.raises(DoorkeepError, match=complaint):
        load(folder, runtime="torch")


def test_code_in_a_model_folder_is_not_run(load, tmp_path):
    folder = tiny.write_model(tmp_path / "model", "bert")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    own = {"tokenizer_class": "Own", "auto_map": {"AutoTokenizer": ["own.Own", "own.Own"]}}
    tiny.write_json(folder / "tokenizer_config.json", own)
    with contextlib.suppress(DoorkeepError):
        load(folder, runtime="torch")
    assert not (tmp_path / "ran").exists()


def test_torch_never_falls_back_from_cuda(load, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(DoorkeepError, match="finds no GPU"):
        load(tiny.write_model(tmp_path / "model"), runtime="torch", device="cuda")


@pytest.fixture
def scratch(tmp_path):
    """Real weights fill gigabytes, and pytest keeps the folders of its last runs."""
    yield tmp_path
    shutil.rmtree(tmp_path)


def test_distilbert_sst2_from_the_hub_agrees_and_finds_a_late_signal(load, describe, scratch):
    model = load(SST2)
    assert_agrees(model, model.card.source.folder, TEXT * 12)
    assert describe(SST2, online=False).card.scorer.labels == ("NEGATIVE", "POSITIVE")
    dull = "The meeting was delayed again, and the report is still missing. " * 231
    reading = model.read(
        dull + "But what a wonderful, joyful, perfect ending: I loved it!", mode="chunks"
    )
    assert reading.tokens > 3000
    assert [w for w in reading.windows if w.labels == ["POSITIVE"]] == reading.windows[-1:]


def test_a_pretrained_encoder_with_no_head_stops_the_start(load):
    with pytest.raises(DoorkeepError, match="no standard classifier head"):
        load("FacebookAI/roberta-base")


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("FacebookAI/roberta-base", "roberta"),
        ("FacebookAI/xlm-roberta-base", "xlm-roberta"),
        ("google-bert/bert-base-uncased", "bert"),
    ],
)
def test_real_encoders_with_a_random_head_agree(load, scratch, name, family):
    wanted = {"allow_patterns": ["*.json", "model.safetensors"], "ignore_patterns": ["*/*"]}
    source, folder = Path(snapshot_download(name, **wanted)), scratch / "model"
    shutil.copytree(source, folder, copy_function=lambda old, new: Path(new).symlink_to(old))
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").unlink()
    ours = ("architectures", "id2label", "problem_type")
    tiny.write_json(folder / "config.json", config | {k: tiny.config_of(family)[k] for k in ours})
    add_head_as_a_shard(folder, family, config["hidden_size"])
    model = load(folder)
    assert model.card.max_window == 512
    assert_agrees(model, folder, TEXT * 12)
    ids = model.loaded.tokenizer.encoder()("a <s> </s> [CLS] [SEP] a")
    assert not {ids[0], ids[-1]} & set(ids[1:-1])


def add_head_as_a_shard(folder, family, width):
    random, head = np.random.default_rng(0), {}
    for module, rows in zip(tiny.module_names(family)[2], (width, len(tiny.LABELS)), strict=True):
        if module.startswith("classifier"):
            head[f"{module}.weight"] = random.normal(0, 0.05, (rows, width)).astype(np.float32)
            head[f"{module}.bias"] = np.zeros(rows, np.float32)
    save_file(head, folder / "head.safetensors", {"format": "pt"})
    body = (folder / "model.safetensors").rename(folder / "body.safetensors")
    with safe_open(body, "numpy") as file:
        index = dict.fromkeys(file.keys(), body.name) | dict.fromkeys(head, "head.safetensors")
    tiny.write_json(folder / "model.safetensors.index.json", {"metadata": {}, "weight_map": index})


def test_torch_does_not_see_its_files_being_replaced(load, tmp_path):
    model = load(tiny.write_model(tmp_path / "model"), runtime="torch")
    before = model.scores("my hand")
    tiny.overwrite_in_place(tmp_path / "model" / "model.safetensors")
    assert model.scores("my hand") == before
