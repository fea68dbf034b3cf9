"""Each kind of model through each client and command, on a small, a usual and a large input.

DIAMONDS is as for `benchmarks.tables`, whose forest is served. The texts are this project's manual,
and the language model's provider answers at once. A time is the caller's, its own work included.
"""

import os
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import Any

import anthropic
import click
import cohere
import msgspec
import openai
import pandas as pd
from huggingface_hub import InferenceClient

import doorkeep
from benchmarks import gateways, harness, tables
from benchmarks.conversations import history
from benchmarks.embedding_servers import EMBEDDER, RERANKER
from benchmarks.embeddings import SENTENCE, Manual
from doorkeep.models.tabular.checkpoint import save_model
from doorkeep.models.tabular.importing import from_sklearn

CLASSIFIER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
ROWS, TEXTS, CHARACTERS = (1, 5000, 50_000), (1, 25, 250), (1200, 120_000, 1_200_000)
_MIN_SECONDS, _MIN_CALLS = 0.5, 3

# A title, the sizes, what makes the input of a size, and what is timed on that.
Case = tuple[str, Sequence[int], Callable[[int], Any], Callable[[Any], object]]


@click.command(help=__doc__)
@click.argument("diamonds", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--only", default="", help="The cases whose title holds this.")
def main(diamonds: Path, only: str) -> None:
    folder, table = harness.scratch("interfaces"), pd.read_csv(diamonds)
    forest = tables.fit("forest", table.sample(frac=1, random_state=0))[0]
    save_model(from_sklearn(forest), folder / "forest.safetensors")
    with gateways.instant_provider() as provider:
        routes = {
            "classifier": [{"path": "/forest", "checkpoint": "forest.safetensors"}],
            "text": [{"path": "/sentiment", "model": CLASSIFIER}],
            "embedding": [{"path": "/minilm", "model": EMBEDDER}],
            "reranker": [{"path": "/marco", "model": RERANKER}],
            "llm": [gateways.route(provider, "instant")],
        }
        (folder / "doorkeep.toml").write_bytes(msgspec.toml.encode(routes))
        key = harness.issue_key(folder)
        with harness.doorkeep_server(folder) as server:
            cases = [
                *table_cases(server.url, key, table, forest, folder),
                *text_cases(server.url, key),
                *llm_cases(server.url, key),
            ]
            rows = [
                [title, *(f"{milliseconds(partial(call, make(size))):,.1f}" for size in sizes)]
                for title, sizes, make, call in cases
                if only in title
            ]
    harness.print_table("Milliseconds", ["Interface", "Small", "Usual", "Ten times that"], rows)


def milliseconds(call: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < _MIN_CALLS or sum(times) < _MIN_SECONDS:
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return median(times) * 1000


def table_cases(url: str, key: str, table: Any, forest: Any, folder: Path) -> Iterator[Case]:
    client, model = doorkeep.Client(url, key), doorkeep.load_model(folder / "forest.safetensors")

    def saved(suffix: str, writer: str, size: int) -> Path:
        getattr(table.head(size), writer)(path := folder / f"rows.{suffix}", index=False)
        return path

    def predict(source: Path) -> None:
        command: harness.Command = [harness.DOORKEEP, "predict", source, "--url", f"{url}/forest"]
        command += ["--force", "--out", folder / "scored.csv"]
        subprocess.run(
            command, env=os.environ | {"DOORKEEP_KEY": key}, check=True, capture_output=True
        )

    yield "Forest: scikit-learn itself", ROWS, table.head, forest.predict_proba
    yield "Forest: `load_model`", ROWS, table.head, model.predict_proba
    yield "Forest: `Client.predict`", ROWS, table.head, partial(client.predict, "/forest")
    for suffix, writer in {"csv": "to_csv", "parquet": "to_parquet", "xlsx": "to_excel"}.items():
        yield f"Forest: `predict` on .{suffix}", ROWS, partial(saved, suffix, writer), predict


def text_cases(url: str, key: str) -> Iterator[Case]:
    sentences, client = Manual().sentences, doorkeep.Client(url, key)
    embed = openai.OpenAI(base_url=f"{url}/v1", api_key=key).embeddings.create
    rerank = partial(cohere.ClientV2(key, base_url=url).rerank, model="marco", query=SENTENCE)
    hub = {path: InferenceClient(url + path, token=key) for path in ("/sentiment", "/minilm")}
    calls: dict[str, Callable[[Any], object]] = {
        "Text: `Client.texts`": partial(client.texts, "/sentiment"),
        "Text: huggingface_hub": hub["/sentiment"].text_classification,
        "Embeddings: `Client.embed`": partial(client.embed, "/minilm"),
        "Embeddings: openai": lambda texts: embed(model="minilm", input=texts),
        "Embeddings: huggingface_hub": hub["/minilm"].feature_extraction,
        "Reranking: `Client.rerank`": partial(client.rerank, "/marco", SENTENCE),
        "Reranking: cohere": lambda texts: rerank(documents=texts),
    }
    for title, call in calls.items():
        yield title, TEXTS, lambda size: list(islice(cycle(sentences), size)), call


def llm_cases(url: str, key: str) -> Iterator[Case]:
    client, chat = doorkeep.Client(url, key), openai.OpenAI(base_url=f"{url}/v1", api_key=key)
    messages = anthropic.Anthropic(base_url=url, api_key=key).messages
    calls: dict[str, Callable[[Any], object]] = {
        "LLM: `Client.generate`": lambda body: client.generate(
            "/instant", "".join(each["content"] for each in body["messages"])
        ),
        "LLM: openai, chat": lambda body: chat.chat.completions.create(**body),
        "LLM: openai, responses": lambda body: chat.responses.create(
            model="instant", input=body["messages"]
        ),
        "LLM: anthropic": lambda body: messages.create(**body),
    }
    for title, call in calls.items():
        yield title, CHARACTERS, history, call


if __name__ == "__main__":
    main()
