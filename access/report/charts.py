"""The geometry of charts. Places are percentages of the plot, from its top left corner."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, count

from doorkeep.access.report.periods import Period, Timeline

_MAX_STEPS = 5
_COLUMN_SHARE = 0.78
# Fewer columns than this do not grow to fill the plot.
_MIN_COLUMNS = 7


@dataclass(frozen=True)
class Measure:
    field: str
    title: str
    tick_labels: Callable[[range], list[str]]
    text: Callable[[int], str]


@dataclass(frozen=True)
class Series:
    label: str
    # The CSS class that colours it.
    colour: str
    # One for each period.
    values: Sequence[int]


@dataclass(frozen=True)
class Label:
    place: float
    text: str


@dataclass(frozen=True)
class Tooltip:
    left: float
    width: float
    text: str


@dataclass(frozen=True)
class Chart:
    title: str
    # SVG paths, by CSS class.
    paths: dict[str, str]
    x_labels: list[Label]
    y_labels: list[Label]
    tooltips: list[Tooltip]


@dataclass(frozen=True)
class _Stack:
    period: Period
    # From the bottom up.
    parts: list[tuple[Series, int]]

    @property
    def total(self) -> int:
        return sum(value for _, value in self.parts)

    def describe(self, measure: Measure) -> str:
        parts = [f"{each.label}: {measure.text(value)}" for each, value in self.parts if value]
        total = "" if len(parts) == 1 else f": {measure.text(self.total)}"
        return "\n".join([f"{self.period}{total}", *reversed(parts)])


def column_chart(measure: Measure, timeline: Timeline, series: Sequence[Series]) -> Chart:
    """A stack for each period. If there is only one, its parts stand side by side."""
    periods = timeline.periods
    if len(periods) == 1:
        title, x_labels = f"{measure.title} on {periods[0]}", []
        stacks = [_Stack(periods[0], [(each, each.values[0])]) for each in series]
    else:
        title, x_labels = f"{measure.title} per {timeline.unit}", _x_labels(timeline, 4)
        stacks = [
            _Stack(period, [(each, each.values[index]) for each in series])
            for index, period in enumerate(periods)
        ]
    ticks = axis_ticks(max(stack.total for stack in stacks))
    tooltips = _tooltips([stack.describe(measure) for stack in stacks])
    return Chart(
        title, _stacked_paths(stacks, ticks[-1]), x_labels, _y_labels(measure, ticks), tooltips
    )


def running_total_chart(measure: Measure, timeline: Timeline, values: Sequence[int]) -> Chart:
    totals = [*accumulate(values)]
    ticks = axis_ticks(totals[-1])
    points = (
        f"L{100 * number / len(totals):.2f} {100 - 100 * total / ticks[-1]:.2f}"
        for number, total in enumerate(totals, 1)
    )
    line = "M0 100" + "".join(points)
    texts = [
        f"{period}: {measure.text(value)}\nSo far: {measure.text(total)}"
        for period, value, total in zip(timeline.periods, values, totals, strict=True)
    ]
    return Chart(
        title=f"{measure.title}, running total",
        paths={"area": f"{line}V100Z", "line": line},
        x_labels=_x_labels(timeline, 6),
        y_labels=_y_labels(measure, ticks),
        tooltips=_tooltips(texts),
    )


def axis_ticks(largest: int) -> range:
    """From 0 to at least `largest`, in steps of 1, 2 or 5 times a power of ten."""
    steps = (digit * 10**power for power in count() for digit in (1, 2, 5))
    step = next(step for step in steps if step * _MAX_STEPS >= largest)
    return range(0, max(largest, 1) + step, step)


def _stacked_paths(stacks: Sequence[_Stack], top: int) -> dict[str, str]:
    paths: defaultdict[str, str] = defaultdict(str)
    width = round(100 * _COLUMN_SHARE / max(len(stacks), _MIN_COLUMNS), 2)
    for middle, stack in zip(_middles(len(stacks)), stacks, strict=True):
        left, base = middle - width / 2, 100.0
        for series, value in stack.parts:
            if height := 100 * value / top:
                paths[series.colour] += f"M{left:.2f} {base:.2f}h{width}v{-height:.2f}h{-width}Z"
                base -= height
    return paths


def _middles(columns: int) -> Iterator[float]:
    return (100 * (number + 0.5) / columns for number in range(columns))


def _tooltips(texts: Sequence[str]) -> list[Tooltip]:
    width = 100 / len(texts)
    return [Tooltip(number * width, width, text) for number, text in enumerate(texts)]


def _x_labels(timeline: Timeline, most: int) -> list[Label]:
    periods = timeline.periods
    labels = [*map(Label, _middles(len(periods)), map(timeline.label, periods))]
    step = -(-len(labels) // most)
    return labels[(len(labels) - 1) % step // 2 :: step]


def _y_labels(measure: Measure, ticks: range) -> list[Label]:
    places = (100 - 100 * tick / ticks[-1] for tick in ticks)
    return [*map(Label, places, measure.tick_labels(ticks))]
