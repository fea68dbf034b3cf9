"""Tune a multi-label emotion classifier, to have a real one to measure with.

    python benchmarks/tune_emotions.py GOEMOTIONS_FOLDER OUT_FOLDER

The folder holds train.tsv, dev.tsv and labels.txt from GoEmotions (Demszky et al. 2020, Google
Research, CC BY 4.0). Only the top layers are tuned, on part of the data, so that a CPU finishes
in minutes: the result is good for comparing runtimes, not for publishing.
"""

import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np
import torch
import transformers
from sklearn.metrics import f1_score

BASE = "FacebookAI/roberta-base"
MAX_LENGTH = 128
BATCH = 16

Rows = list[tuple[str, list[int]]]
Batch = dict[str, Any]


def read_rows(path: Path) -> Rows:
    rows = [line.split("\t") for line in path.read_text(encoding="utf-8").splitlines()]
    return [(text, [int(number) for number in numbers.split(",")]) for text, numbers, _ in rows]


def batches(rows: Rows, tokenizer: Any, label_count: int) -> Iterator[Batch]:
    """Rows of like length share a batch, which wastes little work on padding."""
    rows = sorted(rows, key=lambda row: len(row[0]))
    for start in range(0, len(rows), BATCH):
        texts, labels = zip(*rows[start : start + BATCH], strict=True)
        inputs = tokenizer(
            list(texts), padding=True, truncation=True, max_length=MAX_LENGTH, return_tensors="pt"
        )
        truth = [[float(label in row) for label in range(label_count)] for row in labels]
        yield {**inputs, "labels": torch.tensor(truth)}


def new_model(labels: list[str], tuned_layers: int) -> Any:
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        BASE,
        id2label=dict(enumerate(labels)),
        label2id={label: index for index, label in enumerate(labels)},
        problem_type="multi_label_classification",
    )
    model.roberta.requires_grad_(False)
    model.roberta.encoder.layer[-tuned_layers:].requires_grad_(True)
    # Most labels are absent from most rows; starting there saves the first hundred steps.
    torch.nn.init.constant_(model.classifier.out_proj.bias, -3.0)
    return model


def tune(model: Any, training: list[Batch]) -> None:
    head = list(model.classifier.parameters())
    body = [weight for weight in model.roberta.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW([{"params": head, "lr": 1e-3}, {"params": body, "lr": 1.5e-4}])
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, 20, len(training))
    model.train()
    for step, batch in enumerate(training, 1):
        loss = model(**batch).loss
        loss.backward()
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        if step % 25 == 0:
            click.echo(f"step {step}/{len(training)}  loss {loss.item():.4f}")


def best_threshold(model: Any, held_out: list[Batch]) -> tuple[float, float]:
    model.eval().requires_grad_(False)
    scores = np.concatenate([model(**batch).logits.sigmoid().numpy() for batch in held_out])
    truth = np.concatenate([batch["labels"].numpy() for batch in held_out])
    cuts = [percent / 100 for percent in range(10, 65, 5)]
    return max((f1_score(truth, scores >= cut, average="micro"), cut) for cut in cuts)


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("out", type=click.Path(path_type=Path))
@click.option("--rows", default=8000, show_default=True, help="Training rows to use.")
@click.option("--layers", default=4, show_default=True, help="Top layers to tune.")
@click.option("--threads", default=torch.get_num_threads(), help="CPU threads.")
def main(data: Path, out: Path, rows: int, layers: int, threads: int) -> None:
    if out.exists():
        raise click.ClickException(f"{out} exists. Choose another folder.")
    random.seed(0)
    torch.manual_seed(0)
    torch.set_num_threads(threads)
    labels = (data / "labels.txt").read_text(encoding="utf-8").split()
    tokenizer = transformers.AutoTokenizer.from_pretrained(BASE)
    training = list(batches(read_rows(data / "train.tsv")[:rows], tokenizer, len(labels)))
    random.shuffle(training)
    model = new_model(labels, layers)
    tune(model, training)
    held_out = list(batches(read_rows(data / "dev.tsv")[:800], tokenizer, len(labels)))
    f1, threshold = best_threshold(model, held_out)
    model.save_pretrained(out)
    tokenizer.save_pretrained(out)
    thresholds = {"global_threshold": threshold, "max_length": MAX_LENGTH}
    (out / "thresholds.json").write_text(json.dumps(thresholds))
    run = {"base_model": BASE, "rows": rows, "tuned_layers": layers, "dev_micro_f1": f1}
    (out / "training_run.json").write_text(json.dumps(run))
    click.echo(f"Wrote {out}: micro F1 {f1:.3f} at threshold {threshold}")


if __name__ == "__main__":
    main()
