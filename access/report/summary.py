"""The report's figures: totals, and their shares by group, route and key over time."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter

from msgspec.structs import replace

from doorkeep.access.clock import DAY
from doorkeep.access.keys import applicants
from doorkeep.access.quotas import policies, reports
from doorkeep.access.quotas.daily_totals import Amounts
from doorkeep.access.quotas.reports import Selection
from doorkeep.access.report.periods import Period, Timeline
from doorkeep.access.stores.database import Transaction

# What the charts show, in the order that ranks a table.
MEASURES = ("cost", "requests", "tokens")
# So many can be told apart by colour. The rest are drawn as one.
MAX_CHARTED = 6

_SUBJECT_NAMES = {policies.ANONYMOUS: "Anonymous callers", policies.TOKEN: "The service token"}

_Days = list[tuple[int, Amounts]]


@dataclass(frozen=True)
class Share:
    """What one group, route or key has used."""

    id: str
    name: str
    totals: Amounts


@dataclass(frozen=True)
class Breakdown:
    # The largest first.
    shares: list[Share]
    # For each of the first shares, its totals in each period.
    histories: list[list[Amounts]]

    @property
    def has_long_tail(self) -> bool:
        """Whether the rest together would dwarf those that are charted."""
        requests = [share.totals.requests for share in self.shares]
        return sum(requests[MAX_CHARTED:]) > 2 * sum(requests[:MAX_CHARTED])


@dataclass(frozen=True)
class Summary:
    span: Period
    timeline: Timeline
    totals: Amounts
    # The totals in each period.
    history: list[Amounts]
    by_group: Breakdown
    by_route: Breakdown
    by_key: Breakdown


def summarize(transaction: Transaction, selection: Selection) -> Summary:
    """Two passes over the usage, and a look-up for each key that is charted."""
    rows = [*chain(*reports.usage(transaction, selection, ["day", "group", "route"]))]
    days = [(day, Amounts(*sums)) for day, _, _, *sums in rows]
    span = _span(transaction, [day for day, _ in days], selection)
    timeline = Timeline.over(span)

    def days_of_key(subject: str) -> _Days:
        own = reports.usage(transaction, replace(selection, subject=subject), ["day"])
        return [(day, Amounts(*sums)) for day, *sums in chain(*own)]

    return Summary(
        span=span,
        timeline=timeline,
        totals=_sum(days),
        history=_history(timeline, days),
        by_group=_by_name(timeline, (row[1] for row in rows), days, "No group"),
        by_route=_by_name(timeline, (row[2] for row in rows), days, "The service itself"),
        by_key=_breakdown(timeline, [*_key_shares(transaction, selection)], days_of_key),
    )


def _span(transaction: Transaction, used: list[int], selection: Selection) -> Period:
    """From the first day of use to the last, or as asked, within the days that the store covers."""
    today = transaction.now() // DAY
    asked = [day for day in (selection.since, selection.until) if day is not None]
    if not used:
        return Period(min(asked, default=today), max(asked, default=today))
    (earliest,) = transaction.execute("SELECT min(day) FROM usage").fetchone()
    days = used + [max(earliest, min(day, today)) for day in asked]
    return Period(min(days), max(days))


def _sum(days: _Days) -> Amounts:
    return reports.add_up(totals for _, totals in days)


def _history(timeline: Timeline, days: _Days) -> list[Amounts]:
    days_by_period: list[_Days] = [[] for _ in timeline.periods]
    for day, totals in days:
        days_by_period[timeline.index(day)].append((day, totals))
    return [*map(_sum, days_by_period)]


def _by_name(timeline: Timeline, names: Iterable[str], days: _Days, blank: str) -> Breakdown:
    """`names` has one for each of `days`."""
    days_by_name: defaultdict[str, _Days] = defaultdict(list)
    for name, day in zip(names, days, strict=True):
        days_by_name[name].append(day)
    shares = [Share(name, name or blank, _sum(own)) for name, own in days_by_name.items()]
    return _breakdown(timeline, shares, days_by_name.__getitem__)


def _key_shares(transaction: Transaction, selection: Selection) -> Iterator[Share]:
    for rows in reports.usage(transaction, selection, ["key"]):
        names = applicants.app_names(transaction, (row[0] for row in rows)) | _SUBJECT_NAMES
        yield from (Share(id, names[id] or "(removed)", Amounts(*sums)) for id, *sums in rows)


def _breakdown(
    timeline: Timeline, shares: list[Share], days_of: Callable[[str], _Days]
) -> Breakdown:
    measures = attrgetter(*(f"totals.{name}" for name in MEASURES))
    ranked = sorted(shares, key=measures, reverse=True)
    return Breakdown(
        ranked, [_history(timeline, days_of(each.id)) for each in ranked[:MAX_CHARTED]]
    )
