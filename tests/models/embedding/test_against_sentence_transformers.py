"""Vectors and scores agree with sentence-transformers, whatever shares their batch."""

import shutil

import numpy as np
import pytest

from tests.models.embedding.tiny import LENGTH, write_embedder, write_reranker
from tests.models.text import tiny
from tests.support.selection import skip_unless_all

TINY_TEXTS = ["a", "The Cold Rain, my friend!", " 手很冷 ", tiny.prose(9), tiny.prose(200)]
REAL_TEXTS = [
    "How many people live in Berlin?",
    "Berlin had 3,520,031 registered inhabitants in an area of 891.82 square kilometres.",
    "  Much obliged 😀! The cafe\u0301 was cold,\r\nand my hands hurt: 我的手很冷. Привет! ",
    "a",
    "It was an unforgettably heart-warming day, and I would not trade it for anything. " * 40,
]
PROMPTS = {"query": "my friend: ", "document": "the day ", "cluster": "rain"}


@pytest.fixture(scope="module")
def library():
    skip_unless_all("sentence-transformers, which is slow to import")
    torch = pytest.importorskip("torch", reason="needs the adapters extra")
    torch.set_num_threads(1)
    return pytest.importorskip("sentence_transformers", reason=".ci/run installs it")


@pytest.fixture
def modules(library):
    return library.sentence_transformer.modules


def assert_same_vectors(route, reference, texts, **options):
    name = options.get("input_type")
    expected = reference.encode(texts, prompt_name=name)
    assert np.abs(route.vectors(texts, **options) - expected).max() < 1e-4
    for text, vector in zip(texts[:-1], expected, strict=False):
        assert np.abs(route.vectors(text, **options) - vector).max() < 1e-4


def assert_same_scores(route, reference, query, documents):
    logits = reference.predict([(query, each) for each in documents], activation_fn=lambda x: x)
    together = route.scores(query, documents)
    alone = np.concatenate([route.scores(query, [each]) for each in documents[:-1]])
    # As logits, since scores close to 0 would agree whatever the model said.
    assert np.abs(np.log(together / (1 - together)) - logits).max() < 1e-4
    assert np.abs(alone - together[:-1]).max() < 1e-6


def write_transformer(folder, model_type, auto_class="AutoModel", **options):
    import torch
    import transformers

    sizes = {"hidden_size": tiny.WIDTH, "intermediate_size": tiny.WIDE, "num_hidden_layers": 2}
    sizes |= {"num_attention_heads": tiny.HEADS, "max_position_embeddings": tiny.POSITIONS}
    sizes |= {"vocab_size": tiny.VOCABULARY, "initializer_range": 0.2}
    config = transformers.AutoConfig.for_model(model_type, **sizes, **options)
    torch.manual_seed(0)
    model = getattr(transformers, auto_class).from_config(config)
    for name, tensor in model.named_parameters():
        if name.endswith("bias"):  # They start at zero, where leaving one out would go unseen.
            torch.nn.init.normal_(tensor, std=0.2)
    model.save_pretrained(folder)
    tokenizer_class, backend = {
        "roberta": (transformers.RobertaTokenizer, tiny.byte_level),
        "xlm-roberta": (transformers.RobertaTokenizer, tiny.byte_level),
    }.get(model_type, (transformers.BertTokenizer, tiny.wordpiece))
    backend().save(str(folder / "tokenizer.json"))
    tokenizer_class.from_pretrained(folder, model_max_length=160).save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize(
    ("model_type", "options", "runtime"),
    [
        *((name, {}, "onnx") for name in ("bert", "distilbert", "roberta", "xlm-roberta", "mpnet")),
        ("electra", {}, "torch"),
        ("t5", {"d_kv": 8, "d_ff": tiny.WIDE}, "torch"),
        ("qwen3", {"num_key_value_heads": 2, "head_dim": 8}, "torch"),
    ],
)
def test_each_architecture_agrees(
    library, modules, embedder, tmp_path, model_type, options, runtime
):
    transformer = modules.Transformer(write_transformer(tmp_path / "base", model_type, **options))
    pooling = modules.Pooling(tiny.WIDTH, ("mean", "lasttoken"))
    reference = library.SentenceTransformer(modules=[transformer, pooling], device="cpu")
    reference.save(str(tmp_path / "model"), create_model_card=False)
    route = embedder(tmp_path / "model", long_inputs="truncate").load()
    assert (route.listing.runtime, route.listing.limits.max_input_tokens) == (runtime, 160)
    assert_same_vectors(route, reference, TINY_TEXTS)


@pytest.mark.parametrize("include_prompt", [True, False])
@pytest.mark.parametrize(
    "modes", ["cls", ("max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken", "cls")]
)
def test_pooling_and_prompts_agree(library, modules, embedder, tmp_path, modes, include_prompt):
    transformer = modules.Transformer(write_transformer(tmp_path / "base", "mpnet"))
    pooling = modules.Pooling(tiny.WIDTH, modes, include_prompt=include_prompt)
    reference = library.SentenceTransformer(
        modules=[transformer, pooling], prompts=PROMPTS, default_prompt_name="cluster", device="cpu"
    )
    reference.save(str(tmp_path / "model"), create_model_card=False)
    route = embedder(tmp_path / "model", long_inputs="truncate").load()
    for options in ({}, *({"input_type": name} for name in PROMPTS)):
        assert_same_vectors(route, reference, TINY_TEXTS, **options)


@pytest.mark.parametrize("truncate_dim", [None, 5])
def test_the_modules_after_pooling_agree(library, modules, embedder, tmp_path, truncate_dim):
    from torch import nn

    steps = [
        modules.Transformer(write_transformer(tmp_path / "base", "roberta"), do_lower_case=True),
        modules.Pooling(tiny.WIDTH),
        modules.Dense(tiny.WIDTH, 24),
        modules.Dense(24, 24, activation_function=nn.GELU(), use_residual=True),
        modules.Dense(24, 16, bias=False, activation_function=nn.ReLU(), use_residual=True),
        modules.Dropout(),
        modules.LayerNorm(16),
        modules.Dense(16, 16, activation_function=nn.Sigmoid()),
        modules.Dense(16, 8, activation_function=None),
        modules.Normalize(),
    ]
    reference = library.SentenceTransformer(modules=steps, truncate_dim=truncate_dim, device="cpu")
    reference.save(str(tmp_path / "model"), create_model_card=False)
    route = embedder(tmp_path / "model", long_inputs="truncate").load()
    assert (route.listing.dimensions, route.listing.normalized) == (
        truncate_dim or 8,
        not truncate_dim,
    )
    assert_same_vectors(route, reference, TINY_TEXTS)


def test_an_old_folder_with_its_transformer_in_a_subfolder_agrees(library, embedder, tmp_path):
    folder = write_embedder(tmp_path / "model", pooling="max")
    (folder / "0_BERT").mkdir()
    for name in ("config.json", "model.safetensors", "tokenizer.json"):
        shutil.move(folder / name, folder / "0_BERT")
    (folder / "sentence_bert_config.json").unlink()
    config = {"max_seq_length": LENGTH, "do_lower_case": True}
    tiny.write_json(folder / "0_BERT/sentence_bert_config.json", config)
    tiny.write_json(folder / "0_BERT/tokenizer_config.json", {"do_lower_case": False})
    listed = (folder / "modules.json").read_text().replace('"path": ""', '"path": "0_BERT"')
    (folder / "modules.json").write_text(listed)
    route = embedder(folder, long_inputs="truncate").load()
    assert_same_vectors(route, library.SentenceTransformer(str(folder), device="cpu"), TINY_TEXTS)


@pytest.mark.parametrize("model_type", ["bert", "distilbert", "roberta", "mpnet", "electra"])
def test_each_kind_of_cross_encoder_agrees(library, reranker, tmp_path, model_type):
    auto_class = "AutoModelForSequenceClassification"
    base = write_transformer(tmp_path / "base", model_type, auto_class, num_labels=1)
    reference = library.CrossEncoder(base, device="cpu")
    reference.save(str(tmp_path / "model"), create_model_card=False)
    route = reranker(tmp_path / "model", long_inputs="truncate").load()
    assert_same_scores(route, reference, "my cold hands", ["", *TINY_TEXTS])


def test_a_cross_encoder_with_two_outputs_gives_the_softmax_at_its_label(
    library, reranker, tmp_path
):
    folder = write_reranker(tmp_path / "model", labels=("relevant", "other"))
    pairs = [("rain", text) for text in TINY_TEXTS[:-1]]
    expected = library.CrossEncoder(str(folder), device="cpu").predict(pairs, apply_softmax=True)
    scores = reranker(folder, label="relevant").load().scores("rain", TINY_TEXTS[:-1])
    assert scores == pytest.approx(expected[:, 0], abs=1e-5)


@pytest.fixture
def _without_prepared_graphs(tmp_path):
    """pytest keeps its last temporary folders, and each of these is as large as the weights."""
    yield
    shutil.rmtree(tmp_path / "cache")


@pytest.mark.usefixtures("_without_prepared_graphs")
@pytest.mark.parametrize(
    "name",
    [
        "sentence-transformers/all-MiniLM-L6-v2",
        "sentence-transformers/all-mpnet-base-v2",
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "intfloat/e5-small-v2",
    ],
)
def test_real_embedding_models_agree(library, embedder, name):
    route = embedder(name, long_inputs="truncate").load()
    reference = library.SentenceTransformer(
        str(route.model.pipeline.card.root.folder), device="cpu"
    )
    assert route.listing.runtime == "onnx"
    assert route.listing.limits.max_input_tokens == reference.max_seq_length
    # Apart, since the reference would pad the short ones to its length.
    assert_same_vectors(route, reference, REAL_TEXTS[:-1])
    long, *_ = route.vectors(REAL_TEXTS[::-1])
    assert np.abs(long - reference.encode(REAL_TEXTS[-1])).max() < 1e-4


@pytest.mark.usefixtures("_without_prepared_graphs")
def test_a_real_cross_encoder_agrees_and_finds_a_late_answer(library, reranker):
    name, (query, answer, *_, filler) = "cross-encoder/ms-marco-MiniLM-L6-v2", REAL_TEXTS
    cutting = reranker(name, long_inputs="truncate").load()
    reference = library.CrossEncoder(str(cutting.model.pipeline.card.source.folder), device="cpu")
    assert_same_scores(cutting, reference, query, REAL_TEXTS[1:])

    document = filler + answer
    [best] = reranker(name).load().run(query=query, documents=[document]).results
    assert answer in document[best.start : best.end]
    assert best.relevance_score > 0.1 > 100 * cutting.scores(query, [document])[0]
