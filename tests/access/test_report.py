"""The owner's report: its sums, its charts, and other people's text in it."""

import re
import stat
from decimal import Decimal
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from doorkeep import money
from doorkeep.access.clock import DAY, day_text
from doorkeep.access.report import figures, page
from doorkeep.access.report.charts import Measure, Series, axis_ticks, column_chart
from doorkeep.access.report.periods import Period, Timeline
from tests.access.harness import record_usage
from tests.page.browser import DESKTOP, PHONE, Tab, chromium, require_chromium

MARKUP = '</title></svg><script>alert(1)</script><img src=//x onerror="alert(2)">\u202e{{7*7}}'


class Report(HTMLParser):
    """`rows` are each section's table rows, as the texts of their cells."""

    def __init__(self, instance, *options):
        super().__init__()
        self.path = instance.folder / "report.html"
        instance.owner("report", "--out", self.path, *options)
        self.html = self.path.read_text()
        self.tags, self.rows, self._in_cell = set(), {}, False
        self.feed(self.html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "section":
            self._rows = self.rows.setdefault(dict(attributes).get("id"), [])
        elif tag == "tr":
            self._rows.append([])
        elif tag in ("th", "td"):
            self._rows[-1].append("")
            self._in_cell = True

    def handle_endtag(self, tag):
        self._in_cell &= tag not in ("th", "td")
        if tag == "thead":
            self._rows.pop()

    def handle_data(self, data):
        if self._in_cell:
            self._rows[-1][-1] += data

    @property
    def totals(self):
        found = re.findall(r'id="(\w+)">\s*<data value="([\d.]+)"', self.html)
        return {name: Decimal(value) for name, value in found}


def use(subject, day, route="chat", group="", requests=1, tokens=0, cost="0"):
    return subject, day, route, group, requests, tokens, tokens, 0, 0, 0, money.parse(cost)


def test_the_report_adds_up_by_group_route_and_key(harness):
    harness.set_group("cs101")
    (ann, _), (bob, _), today = harness.grant("Ann"), harness.grant("Bob"), harness.clock.now // DAY
    record_usage(
        harness.store,
        use(ann, today - 9, "chat", "cs101", 1, 1000, "0.1"),
        use(ann, today, "chat", "cs101", 2, 500, "0.2"),
        use(bob, today, "chat", "", 4, 2000, "2.700000001"),
        use("anonymous", today - 1, "predict", "", 1200),
    )
    report = Report(harness)
    assert report.totals == {"cost": Decimal("3.000000001"), "requests": 1207, "tokens": 3500}
    assert report.rows["by-group"] == [
        ["No group", "90.0%", "2.70", "1,204", "2,000"],
        ["cs101", "9.9%", "0.30", "3", "1,500"],
    ]
    assert [row[0] for row in report.rows["by-route"]] == ["chat", "predict"]
    keys = [f"Bob {bob}", f"Ann {ann}", "Anonymous callers anonymous"]
    assert [row[0] for row in report.rows["by-key"]] == keys
    assert re.search(r": 2\.90 USD\ncs101: 0\.200 USD\nNo group: 2\.70 USD<", report.html)
    assert Report(harness, "--group", "cs101").totals["cost"] == Decimal("0.3")
    assert Report(harness, "--since", day_text(today)).totals["requests"] == 6
    always = Report(harness, "--since", "0001-01-01", "--until", "9999-12-31")
    assert f"{Period(today - 9, today)} · 10 days" in always.html
    assert Report(harness, "--until", day_text(today - 1)).totals["requests"] == 1201


def test_budgets_stand_against_their_limits_the_fullest_first(harness):
    harness.set_group("cs101", budget=money.parse("2"), shared_tokens=400)
    harness.set_group("lab", shared_budget=money.parse("50"), shared_period="total")
    ann, bob = (harness.grant(name, group_name="cs101") for name in ("Ann", "Bob"))
    harness.grant("Unlimited")
    harness.call(ann[1], tokens=100)
    record_usage(harness.store, use(bob[0], harness.clock.now // DAY, cost="1.999"))
    assert Report(harness).rows["budgets"] == [
        ["cs101", "25.0%", "100", "400 tokens a day"],
        ["lab", "0.0%", "0.00", "50.00 USD in total"],
        [f"Bob {bob[0]}", "99.9%", "2.00", "2.00 USD a month"],
        [f"Ann {ann[0]}", "0.0%", "0.00", "2.00 USD a month"],
    ]
    assert [row[0] for row in Report(harness, "--group", "lab").rows["budgets"]] == ["lab"]


def test_an_applicants_text_stays_text_and_the_contact_stays_out(sqlite_harness):
    harness = sqlite_harness
    harness.configure({"title": "<script>", "currency": "<img>"})
    id, key = harness.apply(MARKUP, "ann@example.edu", "My purpose")
    harness.owner("approve", id, "--budget", "1")
    record_usage(harness.store, use(id, harness.clock.now // DAY, cost="0.5"))
    report = Report(harness)
    assert report.rows["by-key"][0][0] == MARKUP.replace("\u202e", "\\u202e") + f" {id}"
    assert not report.tags & {"script", "img", "link", "a"}
    assert [text for text in ("\u202e", "ann@", "My purpose", key) if text in report.html] == []


def test_in_a_browser_it_fits_any_screen_and_loads_nothing(sqlite_harness):
    require_chromium()
    (id, _), today = sqlite_harness.grant(MARKUP, budget=1), sqlite_harness.clock.now // DAY
    rows = (use(id, today - age, "W" * 64, "g" * 64, 10**6, 10**9, "999") for age in range(365))
    record_usage(sqlite_harness.store, *rows)
    path = Report(sqlite_harness).path
    with chromium() as browser:
        for screen in (DESKTOP, PHONE):
            tab = Tab(browser, path.as_uri(), "", viewport=screen, permissions=[])
            assert (tab.faults, len(tab.requests)) == ([], 1)
            assert tab.page.evaluate("document.documentElement.scrollWidth") == screen["width"]
            assert tab.find("#by-key path").count() == 3


def test_long_tables_say_what_they_leave_out_and_the_totals_keep_it(sqlite_harness, monkeypatch):
    monkeypatch.setattr(page, "MAX_ROWS", 20)
    today = sqlite_harness.clock.now // DAY
    record_usage(sqlite_harness.store, *(use(f"{n:012}", today - 12 * n) for n in range(30)))
    report = Report(sqlite_harness)
    assert (len(report.rows["by-key"]), report.totals["requests"]) == (20, 30)
    for text in ("The last 10 are not listed", "the 6 largest of 30", "Requests per week"):
        assert text in report.html


def test_only_an_earlier_report_is_replaced_without_being_asked(sqlite_harness):
    Report(sqlite_harness)
    report = Report(sqlite_harness)
    assert "No usage is recorded" in report.html
    assert stat.S_IMODE(report.path.stat().st_mode) == 0o600
    report.path.write_text("My own page")
    assert "--force" in sqlite_harness.error("report", "--out", report.path)
    assert "ends in .html" in sqlite_harness.error("report", "--out", sqlite_harness.database)
    assert Report(sqlite_harness, "--force").totals["requests"] == 0


@given(st.integers(19_000, 25_000), st.sampled_from([1, 2, 92, 93, 365, 644, 645, 2000]))
def test_each_day_is_in_exactly_one_period(first, length):
    span = Period(first, first + length - 1)
    timeline = Timeline.over(span)
    assert [day for period in timeline.periods for day in period.days] == [*span.days]
    assert all(day in timeline.periods[timeline.index(day)].days for day in span.days)
    assert len(timeline.periods) <= 93


@given(st.lists(st.tuples(*[st.integers(0, 10**15)] * 2), min_size=2, max_size=9))
def test_columns_are_as_high_as_their_values_on_the_axis(pairs):
    measure = Measure("cost", "Cost", figures.amount_labels, str)
    series = [*map(Series, "ab", "ab", zip(*pairs, strict=True))]
    chart = column_chart(measure, Timeline.over(Period(1, len(pairs))), series)
    top = axis_ticks(max(map(sum, pairs)))[-1]
    assert max(map(sum, pairs)) <= top <= max(2 * max(map(sum, pairs)), 1)
    assert len({label.text for label in chart.y_labels}) == len(chart.y_labels) <= 6
    for each in series:
        heights = map(float, re.findall(r"v-([\d.]+)", chart.paths.get(each.colour, "")))
        expected = [100 * value / top for value in each.values if value]
        assert [*heights] == pytest.approx(expected, abs=0.006)
