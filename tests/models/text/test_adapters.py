"""LoRA classifiers, against the very peft model that was saved."""

import gc
import json

import pytest
from huggingface_hub import snapshot_download

from doorkeep.errors import DoorkeepError
from tests.models.text import tiny

torch = pytest.importorskip("torch", reason="needs the adapters extra")
transformers = pytest.importorskip("transformers", reason="needs the adapters extra")
peft = pytest.importorskip("peft", reason="needs the adapters extra")
tensor_files = pytest.importorskip("safetensors.torch", reason="needs the adapters extra")

# Advice on training, which these tests only imitate.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:peft")

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMOLLM_COMMIT = "12fd25f77366fa6b3b4b768ec3050bf629380bac"
TEXT = f"Much obliged, my friend 😀 {tiny.prose(60)}"
SIZES = {
    "vocab_size": tiny.VOCABULARY,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "sliding_window": 8,
    "max_position_embeddings": 256,
    "initializer_range": 0.2,
}


def write_base(folder, model_type="gemma2"):
    """In bfloat16, as the real ones are."""
    options = SIZES
    if model_type == "gemma3":  # the larger Gemma 3 models also see images
        eyes = {"hidden_size": 16, "intermediate_size": 16, "image_size": 28, "patch_size": 14}
        eyes |= {"num_hidden_layers": 1, "num_attention_heads": 2}
        options = {"text_config": SIZES, "vision_config": eyes, "mm_tokens_per_image": 4}
    elif model_type == "gemma4_text":
        options = SIZES | {"vocab_size_per_layer_input": tiny.VOCABULARY, "global_head_dim": 8}
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(model_type, **options)
    transformers.AutoModelForCausalLM.from_config(config).bfloat16().save_pretrained(folder)
    return folder


def write_adapter(
    folder, base, *, wrapper="AutoModel", pooling="last", seed=0, tokenizer=None, **lora
):
    """Returns a function that scores a text with the model as it was in training."""
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    model = getattr(transformers, wrapper).from_pretrained(base, dtype=torch.float32)
    options = {"r": 4, "lora_dropout": 0.5, "target_modules": ["q_proj", "v_proj", "up_proj"]}
    model = peft.get_peft_model(model, peft.LoraConfig(init_lora_weights=False, **options | lora))
    model.eval().save_pretrained(folder)
    head = torch.nn.Linear(model.config.get_text_config().hidden_size, len(tiny.LABELS))
    tensor_files.save_file(head.state_dict(), folder / "classifier_head.safetensors")
    tokenizer = tokenizer or transformers.PreTrainedTokenizerFast(
        tokenizer_object=tiny.byte_level(), padding_side="left", pad_token="<pad>"
    )
    tokenizer.save_pretrained(folder)
    tiny.write_json(folder / "classifier_config.json", {"labels": tiny.LABELS, "pooling": pooling})
    tiny.write_json(folder / "thresholds.json", {"global_threshold": 0.4})

    @torch.inference_mode()
    def score(text):
        ids = tokenizer(text, return_tensors="pt").input_ids
        hidden = model(input_ids=ids, output_hidden_states=True).hidden_states[-1][0]
        return head(hidden[-1] if pooling == "last" else hidden.mean(0)).sigmoid().tolist()

    return score


def assert_agrees(model, score):
    for window in model.read(TEXT, window_size=32).windows:
        assert list(window.scores.values()) == pytest.approx(score(window.text), abs=1e-4)


def edit_json(path, **changes):
    tiny.write_json(path, json.loads(path.read_text()) | changes)


@pytest.fixture
def base(tmp_path):
    return write_base(tmp_path / "base")


@pytest.mark.parametrize("wrapper", ["AutoModel", "AutoModelForCausalLM"])
@pytest.mark.parametrize("model_type", ["gemma", "gemma2", "gemma3_text", "gemma3", "gemma4_text"])
def test_tiny_gemmas_agree(load, tmp_path, model_type, wrapper):
    base = write_base(tmp_path / "base", model_type)
    score = write_adapter(tmp_path / "adapter", base, wrapper=wrapper)
    assert_agrees(load(tmp_path / "adapter"), score)


@pytest.mark.parametrize(
    "training",
    [
        {"pooling": "mean"},
        {"use_dora": True},
        {"use_rslora": True, "rank_pattern": {"up_proj": 2}, "alpha_pattern": {"q_proj": 3}},
        {"target_modules": "all-linear"},
        {"layers_to_transform": [1], "wrapper": "AutoModelForCausalLM"},
        {
            "alpha_pattern": {r"^model\.layers\.0\.mlp\.up_proj": 3},
            "wrapper": "AutoModelForCausalLM",
        },
        {"target_modules": r"model\.layers\.0\..*_proj", "wrapper": "AutoModelForCausalLM"},
        {"target_modules": ["embed_tokens", "q_proj"]},
        {"target_modules": ["embed_tokens", "lm_head"], "wrapper": "AutoModelForCausalLM"},
        {"task_type": "SEQ_CLS", "wrapper": "AutoModelForSequenceClassification"},
    ],
    ids=lambda training: next(iter(training)),
)
def test_the_usual_ways_of_training_agree(load, tmp_path, base, training):
    score = write_adapter(tmp_path / "adapter", base, **training)
    assert_agrees(load(tmp_path / "adapter"), score)


def test_adapters_share_one_base_and_leave_each_other_alone(load, tmp_path, base):
    first_score = write_adapter(tmp_path / "first", base)
    second_score = write_adapter(tmp_path / "second", base, seed=1, target_modules=["o_proj"])
    first, second = load(tmp_path / "first"), load(tmp_path / "second")
    assert first.loaded.runtime.base is second.loaded.runtime.base
    for _ in range(2):
        assert_agrees(first, first_score)
        assert_agrees(second, second_score)
    first.close()
    gc.collect()
    reloaded = load(tmp_path / "first")
    assert_agrees(reloaded, first_score)
    assert_agrees(second, second_score)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda name: name.replace("layers.1", "layers.7"), "lacks layers.1"),
        (lambda name: name.replace("layers.", "blocks."), "no place for blocks"),
    ],
)
def test_tensors_that_miss_the_base_stop_the_start_and_harm_no_neighbour(
    load, tmp_path, base, change, complaint
):
    score = write_adapter(tmp_path / "good", base)
    write_adapter(tmp_path / "bad", base, seed=1)
    good, path = load(tmp_path / "good"), tmp_path / "bad" / "adapter_model.safetensors"
    tensors = {change(name): t.clone() for name, t in tensor_files.load_file(path).items()}
    tensor_files.save_file(tensors, path)
    with pytest.raises(DoorkeepError, match=complaint):
        load(tmp_path / "bad")
    assert_agrees(good, score)


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"bias": "all"}, "not supported on a shared base"),
        ({"init_lora_weights": "pissa_niter_4"}, "not supported on a shared base"),
        ({"use_some_new_trick": True}, "does not know use_some_new_trick"),
        ({"target_modules": ["nowhere"]}, "does not fit its base"),
        ({"r": 8}, "should have the shape"),
        ({"peft_type": "IA3"}, 'peft_type must be "LORA"'),
    ],
)
def test_an_adapter_that_would_score_wrongly_stops_the_start(
    load, tmp_path, base, change, complaint
):
    write_adapter(tmp_path / "adapter", base)
    edit_json(tmp_path / "adapter" / "adapter_config.json", **change)
    with pytest.raises(DoorkeepError, match=complaint):
        load(tmp_path / "adapter")


def test_an_embedding_table_that_was_trained_beside_its_lora_is_named(load, tmp_path, base):
    write_adapter(tmp_path / "adapter", base, target_modules=["embed_tokens"])
    path = tmp_path / "adapter" / "adapter_model.safetensors"
    tensors = {name: tensor.clone() for name, tensor in tensor_files.load_file(path).items()}
    tensors["base_model.model.embed_tokens.base_layer.weight"][7] += 0.01
    tensor_files.save_file(tensors, path)
    with pytest.raises(DoorkeepError, match="embed_tokens table that differs"):
        load(tmp_path / "adapter")


def test_a_lora_on_the_embeddings_and_a_replacement_of_them_serve_side_by_side(
    load, tmp_path, base
):
    scores = {
        "lora": write_adapter(tmp_path / "lora", base, target_modules=["embed_tokens"]),
        "saved": write_adapter(tmp_path / "saved", base, modules_to_save=["embed_tokens"]),
        "plain": write_adapter(tmp_path / "plain", base),
    }
    for name, model in {name: load(tmp_path / name) for name in scores}.items():
        assert_agrees(model, scores[name])


def test_a_head_that_does_not_fit_the_labels_stops_the_start(load, tmp_path, base):
    write_adapter(tmp_path / "adapter", base)
    with pytest.raises(DoorkeepError, match=r"one weight of shape \[2, 32\]"):
        load(tmp_path / "adapter", labels=["yes", "no"])


def test_bf16_is_used_only_when_asked_for(load, tmp_path, base):
    score = write_adapter(tmp_path / "adapter", base)
    [scores] = load(tmp_path / "adapter", precision="bf16").scores("my hand")
    assert scores == pytest.approx(score("my hand"), abs=0.05)
    assert scores != pytest.approx(score("my hand"), abs=1e-5)


def test_a_real_decoder_at_its_pinned_revision_agrees(load, tmp_path):
    wanted = {"allow_patterns": ["*.json", "model.safetensors"], "ignore_patterns": ["*/*"]}
    base = snapshot_download(SMOLLM, revision=SMOLLM_COMMIT, **wanted)
    tokenizer = transformers.AutoTokenizer.from_pretrained(base)
    score = write_adapter(tmp_path / "adapter", base, tokenizer=tokenizer, lora_alpha=1)
    edit_json(tmp_path / "adapter" / "classifier_config.json", base=SMOLLM, revision=SMOLLM_COMMIT)
    assert_agrees(load(tmp_path / "adapter"), score)


def test_an_adapter_does_not_see_its_files_being_replaced(load, tmp_path, base):
    write_adapter(tmp_path / "adapter", base)
    model = load(tmp_path / "adapter", precision="bf16")
    before = model.scores("my hand")
    for path in tmp_path.rglob("*.safetensors"):
        tiny.overwrite_in_place(path)
    assert model.scores("my hand") == before
