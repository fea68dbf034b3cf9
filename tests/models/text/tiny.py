"""Tiny model folders, as transformers saves them, made without torch or a download."""

import json
import string

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import save_file
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

LABELS = ["anger", "gratitude", "joy"]
WORDS = ["the", "a", "my", "friend", "hand", "hands", "cold", "warm", "is", "was", "and", "of"]
WORDS += ["day", "much", "obliged", "thanks", "rain"]
WIDTH, WIDE, HEADS, LAYERS, POSITIONS, VOCABULARY = 32, 64, 4, 2, 258, 512
CLASSES = {
    "bert": "Bert",
    "distilbert": "DistilBert",
    "roberta": "Roberta",
    "xlm-roberta": "XLMRoberta",
}
BERT_SPECIALS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
ROBERTA_SPECIALS = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
CHARACTERS = string.ascii_letters + string.digits + string.punctuation + "手很冷"


def numbered(tokens):
    return {token: id_ for id_, token in enumerate(dict.fromkeys(tokens))}


def wordpiece():
    pieces = [*BERT_SPECIALS, *CHARACTERS, *(f"##{c}" for c in CHARACTERS), *WORDS]
    tokenizer = Tokenizer(models.WordPiece(numbered(pieces), unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer.add_special_tokens(BERT_SPECIALS)
    return tokenizer


def byte_level():
    """Whole words only after a space, so that where a window starts changes its token count."""
    merges = list(dict.fromkeys((f"Ġ{w[:n]}", w[n]) for w in WORDS for n in range(len(w))))
    pieces = [
        *ROBERTA_SPECIALS,
        *sorted(pre_tokenizers.ByteLevel.alphabet()),
        *map("".join, merges),
    ]
    tokenizer = Tokenizer(models.BPE(numbered(pieces), merges))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0), True, False)
    tokenizer.add_special_tokens(ROBERTA_SPECIALS)
    return tokenizer


def unigram():
    pieces = [(token, 0.0) for token in ROBERTA_SPECIALS]
    pieces += [(piece, -5.0) for piece in numbered(["▁", *CHARACTERS, *(f"▁{w}" for w in WORDS)])]
    tokenizer = Tokenizer(models.Unigram(pieces, unk_id=3))
    tokenizer.normalizer = normalizers.NFKC()
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]
    )
    tokenizer.post_processor = processors.BertProcessing(("</s>", 2), ("<s>", 0))
    tokenizer.add_special_tokens(ROBERTA_SPECIALS)
    return tokenizer


TOKENIZERS = {
    "bert": wordpiece,
    "distilbert": wordpiece,
    "roberta": byte_level,
    "xlm-roberta": unigram,
}


def module_names(family):
    """The prefix, each layer's eight modules in order of use, and the head's two."""
    if family == "distilbert":
        parts = [f"attention.{part}_lin" for part in ("q", "k", "v", "out")]
        parts += ["sa_layer_norm", "ffn.lin1", "ffn.lin2", "output_layer_norm"]
        prefix, stack, head = family, "transformer", ["pre_classifier", "classifier"]
    else:
        parts = [f"attention.self.{part}" for part in ("query", "key", "value")]
        parts += ["attention.output.dense", "attention.output.LayerNorm", "intermediate.dense"]
        parts += ["output.dense", "output.LayerNorm"]
        prefix, stack, head = "roberta", "encoder", ["classifier.dense", "classifier.out_proj"]
        if family == "bert":
            prefix, head = family, ["bert.pooler.dense", "classifier"]
    layers = [[f"{prefix}.{stack}.layer.{n}.{part}" for part in parts] for n in range(LAYERS)]
    return f"{prefix}.embeddings", layers, head


def random_weights(family, seed=0):
    random = np.random.default_rng(seed)
    embeddings, layers, head = module_names(family)
    square, vector = (WIDTH, WIDTH), (WIDTH,)
    shapes = {f"{embeddings}.LayerNorm": vector, head[0]: square, head[1]: (len(LABELS), WIDTH)}
    for layer in layers:
        sizes = [square] * 4 + [vector, (WIDE, WIDTH), (WIDTH, WIDE), vector]
        shapes |= dict(zip(layer, sizes, strict=True))
    weights = {}
    for module, shape in shapes.items():
        weights[f"{module}.weight"] = random.normal(1 if shape == vector else 0, 0.2, shape)
        weights[f"{module}.bias"] = random.normal(0, 0.2, shape[0])
    tables = {"word": VOCABULARY, "position": POSITIONS}
    for table, rows in (tables if family == "distilbert" else tables | {"token_type": 2}).items():
        weights[f"{embeddings}.{table}_embeddings.weight"] = random.normal(0, 1, (rows, WIDTH))
    return {name: tensor.astype(np.float32) for name, tensor in weights.items()}


def config_of(family):
    if family == "distilbert":
        sizes = {"dim": WIDTH, "hidden_dim": WIDE, "n_heads": HEADS, "n_layers": LAYERS}
    else:
        sizes = {"hidden_size": WIDTH, "intermediate_size": WIDE, "layer_norm_eps": 1e-5}
        sizes |= {"num_attention_heads": HEADS, "num_hidden_layers": LAYERS}
    return sizes | {
        "model_type": family,
        "architectures": [f"{CLASSES[family]}ForSequenceClassification"],
        "id2label": dict(enumerate(LABELS)),
        "problem_type": "multi_label_classification",
        "max_position_embeddings": POSITIONS,
        "pad_token_id": 1 if "roberta" in family else 0,
        "vocab_size": VOCABULARY,
    }


def write_json(path, content):
    path.write_text(json.dumps(content))


def write_weights(folder, weights):
    save_file(weights, folder / "model.safetensors", {"format": "pt"})


def write_model(folder, family="roberta", seed=0, **config):
    folder.mkdir(parents=True, exist_ok=True)
    write_json(folder / "config.json", config_of(family) | config)
    write_weights(folder, random_weights(family, seed))
    TOKENIZERS[family]().save(str(folder / "tokenizer.json"))
    return folder


def write_keyword_model(folder, file="model.onnx", *, output="logits", length="length"):
    """An ONNX export with known answers: "thanks" is gratitude, "cold" anger, and "warm" joy."""
    write_model(folder, "bert")
    (folder / "model.safetensors").unlink()
    table = np.full((VOCABULARY, len(LABELS)), -4, np.float32)
    for label, word in enumerate(["cold", "thanks", "warm"]):
        table[wordpiece().token_to_id(word), label] = 2 + label
    nodes = [
        helper.make_node("Gather", ["table", "input_ids"], ["rows"]),
        helper.make_node("ReduceMax", ["rows"], [output], axes=[1], keepdims=0),
    ]
    inputs = [
        helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", length])
        for name in ("input_ids", "attention_mask")
    ]
    result = helper.make_tensor_value_info(output, TensorProto.FLOAT, ["batch", len(LABELS)])
    tables = [numpy_helper.from_array(table, "table")]
    graph = helper.make_graph(nodes, "keywords", inputs, [result], tables)
    (folder / file).parent.mkdir(exist_ok=True)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 14)], ir_version=8)
    onnx.save(model, folder / file)
    return folder


def prose(words, seed=0):
    """Sentences with none of the keyword model's words."""
    plain = [word for word in WORDS if word not in ("cold", "thanks", "warm")]
    return " ".join(np.random.default_rng(seed).choice(plain, words))


def overwrite_in_place(path):
    """As `cp` does when an owner puts a new version there before a reload."""
    path.write_bytes(bytes(path.stat().st_size))
