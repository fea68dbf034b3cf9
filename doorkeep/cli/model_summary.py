"""What `import`, `train` and `inspect` print about a model's structure."""

from collections.abc import Iterator

import click
import msgspec

from doorkeep.models.tabular.info import Column, ModelInfo
from doorkeep.models.tabular.predictor import Predictor
from doorkeep.models.tabular.runtime.network import Network
from doorkeep.models.tabular.runtime.section import Section
from doorkeep.models.tabular.runtime.trees import Trees
from doorkeep.terminal import printable

_MAX_CATEGORIES_LISTED = 8


def show_summary(predictor: Predictor) -> None:
    info = predictor.info
    lines = {"Fingerprint": info.fingerprint, "Model": info.origin, **_size(predictor)}
    lines["Features"] = f"{info.width}: {', '.join(info.features or ['unnamed'])}"
    if info.task == "classifier":
        lines["Classes"] = f"{len(info.classes)}: {', '.join(map(str, info.classes))}"
    else:
        lines["Predicts"] = "a number"
    for name, value in lines.items():
        click.echo(f"{name:<13}{printable(value)}")
    click.echo()
    _show_columns(info)


def show_proof(tolerance: float, made_up: int, sampled: int | None) -> None:
    sample = "" if sampled is None else f" and {sampled:,} of the sample"
    click.echo(
        f"It agrees with the original within {tolerance:g} on {made_up:,} made-up rows{sample}."
    )


def _size(predictor: Predictor) -> dict[str, str]:
    if isinstance(network := predictor.estimator, Network):
        activation = f", {network.activation}" if len(network.layers) > 1 else ""
        return {"Layers": f"{' > '.join(map(str, network.sizes))}{activation}, {network.dtype}"}
    if ensembles := list(_ensembles(predictor.estimator)):
        nodes = sum(len(each.children) for each in ensembles)
        return {"Trees": f"{nodes:,} nodes, up to {max(each.depth for each in ensembles)} deep"}
    return {}


def _ensembles(part: object) -> Iterator[Trees]:
    if isinstance(part, Trees):
        yield part
    elif isinstance(part, Section | tuple):
        for inner in part if isinstance(part, tuple) else msgspec.structs.astuple(part):
            yield from _ensembles(inner)


def _show_columns(info: ModelInfo) -> None:
    rules = list(map(_rule, info.columns))
    if set(rules) == {"number"}:
        return
    if len(set(rules)) == 1:
        click.echo(printable(f"Every column: {rules[0]}") + "\n")
        return
    names = info.features or [f"column {position}" for position in range(info.width)]
    width = max(map(len, names))
    for name, rule in zip(names, rules, strict=True):
        click.echo(printable(f"  {name:<{width}}  {rule}"))
    click.echo()


def _rule(column: Column) -> str:
    if column.ignored:
        return "ignored"
    rule = ("text" if column.is_text else column.type) + " or null" * column.nullable
    if column.categories is None or column.type == "boolean":
        return rule
    listed = ", ".join(map(str, column.categories[:_MAX_CATEGORIES_LISTED]))
    if (more := len(column.categories) - _MAX_CATEGORIES_LISTED) > 0:
        listed += f" and {more:,} more"
    return f"{rule}: {listed} (others are {'reported' if column.accepts_unseen else 'refused'})"
