"""Tiny folders as sentence-transformers saves them, made without torch or a download."""

import numpy as np

from tests.models.text import tiny
from tests.models.text.tiny import write_json, write_weights

LENGTH = 32


def write_embedder(folder, *, pooling="mean", after=("Normalize",), prompts=None, seed=0):
    """A BERT in the layout of releases before 5.4. Each of its words is one token."""
    tiny.write_model(folder, "bert", architectures=["BertModel"])
    weights = tiny.random_weights("bert", seed).items()
    write_weights(folder, {n.removeprefix("bert."): t for n, t in weights if n.startswith("bert.")})
    kinds = ["Transformer", "Pooling", *after]
    modules = [
        {"name": str(n), "path": f"{n}_{kind}" if n else "", "type": _type(kind)}
        for n, kind in enumerate(kinds)
    ]
    write_json(folder / "modules.json", modules)
    write_json(folder / "sentence_bert_config.json", {"max_seq_length": LENGTH})
    switch = "pooling_mode_cls_token" if pooling == "cls" else f"pooling_mode_{pooling}_tokens"
    write_module(folder / "1_Pooling", {"word_embedding_dimension": tiny.WIDTH, switch: True})
    if prompts:
        write_json(folder / "config_sentence_transformers.json", {"prompts": prompts})
    return folder


def write_module(folder, config, weights=None):
    folder.mkdir(exist_ok=True)
    write_json(folder / "config.json", config)
    if weights:
        write_weights(folder, {name: np.float32(tensor) for name, tensor in weights.items()})


def write_reranker(folder, family="bert", labels=("LABEL_0",)):
    tiny.write_model(folder, family, id2label=dict(enumerate(labels)), problem_type=None)
    weights, head = tiny.random_weights(family), tiny.module_names(family)[2][1]
    for part in ("weight", "bias"):
        weights[f"{head}.{part}"] = weights[f"{head}.{part}"][: len(labels)]
    write_weights(folder, weights)
    write_json(folder / "tokenizer_config.json", {"model_max_length": LENGTH})
    return folder


def _type(kind):
    return kind if "." in kind else f"sentence_transformers.models.{kind}"
