"""Embeddings and reranking, through gunicorn with 50 keys, against Infinity and ONNX Runtime.

    python -m benchmarks.embeddings

The models are all-MiniLM-L6-v2 and ms-marco-MiniLM-L6-v2, and the texts are this project's manual.
Infinity is installed into benchmarks/.work on first use. Needs the `text` extra and wrk.
"""

import re
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from itertools import cycle, islice, pairwise
from pathlib import Path
from statistics import median

import click
import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import ArrayLike
from tokenizers import Tokenizer

from benchmarks import embedding_servers as servers
from benchmarks import harness
from benchmarks.embedding_export import Export
from benchmarks.embedding_servers import Rival, seconds_for
from doorkeep.models.encoder.runtime import cores_per_worker

SENTENCE = "How do I give a key a larger budget?"
CALLERS, BATCH, TOP = 16, 32, 10
LAYERS, WIDTH = 6, 384
ONE, MANY = "One sentence", f"A sentence among {CALLERS} callers"
PASSAGES, RERANK = f"{BATCH} passages", f"Reranking {BATCH} passages"
INFINITY, EXPORT, LIMIT = "Infinity", "ONNX Runtime, in its own process", "The cores' limit"


class Manual:
    """Passages of 120 to 200 tokens, and sentences, from the manual's prose."""

    def __init__(self) -> None:
        self._tokenizer = Tokenizer.from_file(hf_hub_download(servers.EMBEDDER, "tokenizer.json"))
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        pages = sorted(Path(__file__).parents[1].glob("docs/*.md"))
        text = re.sub(r"(?ms)^```.*?^```", "", "\n".join(page.read_text() for page in pages))
        prose = " ".join(line for line in text.splitlines() if line[:1] not in "|#")
        self.sentences = [each for each in re.split(r"(?<=\.) ", prose) if 30 < len(each) < 120]
        starts = [start for start, _ in self._tokenizer.encode(prose).offsets[1:-1]]
        cuts = np.random.default_rng(0).integers(118, 199, len(starts) // 118).cumsum()
        self.passages = [
            prose[starts[a] : starts[b]] for a, b in pairwise(cuts[cuts < len(starts)])
        ]

    def lengths(self, texts: Sequence[str], query: str | None = None) -> list[int]:
        return [len(self._tokenizer.encode(text, query)) for text in texts]


def gigaflop(lengths: Sequence[int], layers: float = LAYERS) -> float:
    """The multiplications and additions of the dense layers and of attention, and nothing else."""
    return sum(layers * (24 * WIDTH**2 * n + 4 * WIDTH * n**2) for n in lengths) / 1e9


def one_round(
    rivals: dict[str, Rival], export: Export, manual: Manual, seconds: int
) -> dict[tuple[str, str], float]:
    """Seconds for each request, by case and rival."""
    passages, found = manual.passages[:BATCH], {}
    for case, connections in ((ONE, 1), (MANY, CALLERS)):
        for name, rival in rivals.items():
            load = rival.load(rival.embedding([SENTENCE]), connections, seconds)
            found[case, name] = 1 / load.rate
    found[ONE, EXPORT] = median(export.seconds([SENTENCE]) for _ in range(50))
    for name, rival in rivals.items():
        found[PASSAGES, name] = seconds_for(rival.embedding(passages))
    found[PASSAGES, EXPORT] = export.seconds(passages)
    for name, rival in rivals.items():
        found[RERANK, name] = seconds_for(rival.reranking(SENTENCE, passages))
    found["rate", LIMIT] = rate = export.gigaflops()
    found[ONE, LIMIT] = found[MANY, LIMIT] = gigaflop(manual.lengths([SENTENCE])) / rate
    found[PASSAGES, LIMIT] = gigaflop(manual.lengths(passages)) / rate
    # Of its last layer, a cross-encoder needs only the keys and values.
    found[RERANK, LIMIT] = gigaflop(manual.lengths(passages, SENTENCE), LAYERS - 5 / 6) / rate
    return found


def report_speed(
    rivals: dict[str, Rival], export: Export, manual: Manual, rounds: int, seconds: int
) -> None:
    measured = defaultdict(list)
    for _ in range(rounds):
        for place, figure in one_round(rivals, export, manual, seconds).items():
            measured[place].append(figure)

    def cell(case: str, name: str) -> str:
        if not (times := measured[case, name]):
            return ""
        ratio = median(np.divide(measured[case, INFINITY], times))
        return f"{median(times) * 1000:.1f}" + ("" if name == INFINITY else f" ({ratio:.2f}x)")

    names = [*rivals, EXPORT, LIMIT]
    rows = [[case, *(cell(case, name) for name in names)] for case in (ONE, MANY, PASSAGES, RERANK)]
    harness.print_table(
        "Milliseconds for each request, and speed against Infinity", ["", *names], rows
    )
    tokens = np.mean(manual.lengths(manual.passages[:BATCH]))
    rate = median(measured["rate", LIMIT])
    print(f"\nA passage has {tokens:.0f} tokens on average. The cores do {rate:.0f} GFLOP/s.")


def require_agreement(rivals: dict[str, Rival], export: Export, manual: Manual) -> None:
    """So that all do the same work. This also warms them up."""
    passages, ours, theirs = manual.passages[:BATCH], rivals["fp32"], rivals[INFINITY]
    vectors, scores = ours.vectors(passages), ours.scores(SENTENCE, passages)
    errors = [np.abs(vectors - other.vectors(passages)).max() for other in (theirs, export)]
    errors.append(np.abs(scores - theirs.scores(SENTENCE, passages)).max())
    if max(errors) > 1e-4:
        raise SystemExit(f"The rivals' answers differ by {max(errors):.1e}")
    rivals["int8"].vectors(passages)
    rivals["int8"].scores(SENTENCE, passages)


def report_int8(exact: Rival, rounded: Rival, manual: Manual, count: int) -> None:
    corpus, queries = manual.passages[:count], manual.sentences[::-7][:count]
    texts = [*corpus, *queries]
    vectors = [rival.vectors(texts) for rival in (exact, rounded)]
    cosines = (vectors[0] * vectors[1]).sum(axis=1)
    searches = [each[len(corpus) :] @ each[: len(corpus)].T for each in vectors]
    candidates = np.argsort(-searches[0])[: max(1, count // 25), :BATCH]
    reranked = [
        [rival.scores(queries[n], [corpus[i] for i in row]) for n, row in enumerate(candidates)]
        for rival in (exact, rounded)
    ]
    rows = [
        [f"Cosine similarity of {len(texts)} vectors, mean", f"{cosines.mean():.5f}"],
        ["The lowest", f"{cosines.min():.5f}"],
        [f"Top {TOP} shared: {len(queries)} searches of {len(corpus)} passages", shared(*searches)],
        [f"Top {TOP} shared: {len(candidates)} rerankings of {BATCH}", shared(*reranked)],
    ]
    harness.print_table("int8 against fp32", ["", ""], rows)


def shared(first: ArrayLike, second: ArrayLike) -> str:
    """Each has a row of scores for each query."""
    tops = (np.argsort(-np.asarray(scores))[:, :TOP] for scores in (first, second))
    return f"{np.mean([len(set(a) & set(b)) / len(a) for a, b in zip(*tops, strict=True)]):.1%}"


def report_hold_up(ours: Rival, manual: Manual, size: int) -> None:
    batch = ours.embedding(list(islice(cycle(manual.passages), size)))
    sentence, waits = replace(ours.embedding([SENTENCE]), key=ours.keys[1]), []
    with ThreadPoolExecutor() as pool:
        running = pool.submit(seconds_for, batch)
        while not running.done():
            waits.append(seconds_for(sentence) * 1000)
            time.sleep(0.02)
    harness.print_table(
        f"Another key's sentence, while {size} passages take {running.result():.1f} s",
        ["Calls", "Median ms", "Slowest ms"],
        [[len(waits), f"{median(waits):.0f}", f"{max(waits):.0f}"]],
    )


def report_footprint(named: dict[str, Rival], at_start: dict[str, float]) -> None:
    rows = [
        [
            name,
            f"{at_start[name]:.0f}",
            f"{r.server.memory_mb():.0f}",
            f"{r.server.start_seconds:.2f}",
        ]
        for name, r in named.items()
    ]
    header = ["", "Resident MB at the start", "After the runs", "Seconds to start"]
    harness.print_table("Memory of all processes, and start once prepared", header, rows)


@click.command(help=__doc__)
@click.option("--rounds", default=3, show_default=True, help="0 leaves out the timings.")
@click.option("--seconds", default=2, show_default=True, help="Of each turn under wrk.")
@click.option("--agreement", default=200, show_default=True, help="Passages for int8's, or 0.")
@click.option("--batch", default=2048, show_default=True, help="Passages in the long batch, or 0.")
def main(rounds: int, seconds: int, agreement: int, batch: int) -> None:
    manual = Manual()
    with ExitStack() as stack:
        alone = stack.enter_context(servers.doorkeep("alone", "fp32", with_reranker=False))
        ours = {
            precision: stack.enter_context(
                servers.doorkeep(precision, precision, with_reranker=True)
            )
            for precision in ("fp32", "int8")
        }
        rivals = {INFINITY: stack.enter_context(servers.infinity()), **ours}
        named = {"fp32, MiniLM alone": alone} | {f"{n}, both models": r for n, r in rivals.items()}
        at_start = {name: rival.server.memory_mb() for name, rival in named.items()}
        if rounds:
            with Export(cores_per_worker(1)) as export:
                require_agreement(rivals, export, manual)
                report_speed(rivals, export, manual, rounds, seconds)
        if agreement:
            report_int8(ours["fp32"], ours["int8"], manual, agreement)
        if batch:
            report_hold_up(alone, manual, batch)
        report_footprint(named, at_start)


if __name__ == "__main__":
    main()
