"""The report as one HTML page, which runs no script and loads nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from pathlib import Path

import jinja2

from doorkeep import money
from doorkeep.access.clock import moment_text
from doorkeep.access.quotas.reports import Selection
from doorkeep.access.report import figures
from doorkeep.access.report.charts import Chart, Measure, Series, column_chart, running_total_chart
from doorkeep.access.report.gauges import Gauges, read_gauges
from doorkeep.access.report.summary import MEASURES, Breakdown, Summary, summarize
from doorkeep.access.stores.database import Transaction
from doorkeep.layout import counted
from doorkeep.terminal import printable

# Rows of a table that are in view at first, and that are in the file at all.
SHOWN_ROWS = 12
MAX_ROWS = 10_000
_GENERATOR = "doorkeep access report"


@dataclass(frozen=True)
class Contents:
    group: str | None
    made_at: int
    summary: Summary
    gauges: Gauges


def read(transaction: Transaction, selection: Selection) -> Contents:
    summary, gauges = summarize(transaction, selection), read_gauges(transaction, selection.group)
    return Contents(selection.group, transaction.now(), summary, gauges)


def is_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _GENERATOR.encode() in file.read(1024)


def render(contents: Contents, title: str, currency: str) -> str:
    summary = contents.summary
    measures = [each for each in _measures(currency) if getattr(summary.totals, each.field)]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("doorkeep.access.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        amount=figures.amount,
        counted=counted,
        decimals_for=figures.decimals_for,
        exact_amount=money.text,
        moment=moment_text,
        number=figures.count,
        per=money.per,
        percent=figures.percent,
        printable=printable,
        short=figures.short_count,
    )
    return environment.get_template("report.html").render(
        **vars(contents),
        title=title,
        currency=currency,
        running_total=_running_total(summary, measures),
        charts_of=partial(_charts, summary, measures),
        GENERATOR=_GENERATOR,
        SHOWN_ROWS=SHOWN_ROWS,
        MAX_ROWS=MAX_ROWS,
    )


def _measures(currency: str) -> list[Measure]:
    def cost(billionths: int) -> str:
        return f"{figures.amount(billionths, figures.decimals_for(billionths))} {currency}"

    return [
        Measure(name, f"Cost in {currency}", figures.amount_labels, cost)
        if name == "cost"
        else Measure(name, name.title(), figures.count_labels, figures.count)
        for name in MEASURES
    ]


def _running_total(summary: Summary, measures: Sequence[Measure]) -> Chart | None:
    if not measures or len(summary.timeline.periods) == 1:
        return None
    values = [getattr(totals, measures[0].field) for totals in summary.history]
    return running_total_chart(measures[0], summary.timeline, values)


def _charts(summary: Summary, measures: Sequence[Measure], breakdown: Breakdown) -> list[Chart]:
    return [
        column_chart(each, summary.timeline, _series(summary, breakdown, each)) for each in measures
    ]


def _series(summary: Summary, breakdown: Breakdown, measure: Measure) -> list[Series]:
    value = attrgetter(measure.field)
    series = [
        Series(printable(breakdown.shares[index].name), f"series-{index}", [*map(value, history)])
        for index, history in enumerate(breakdown.histories)
    ]
    others = len(breakdown.shares) - len(series)
    if others and not breakdown.has_long_tail:
        rest = [
            value(whole) - sum(each.values[index] for each in series)
            for index, whole in enumerate(summary.history)
        ]
        series.append(Series(counted(others, "other"), "others", rest))
    return series
