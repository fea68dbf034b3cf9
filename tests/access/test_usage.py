"""What the owner and a key's holder are told of past use."""

import pytest

from doorkeep import money
from doorkeep.access.clock import DAY, day_text
from tests.access.harness import record_usage
from tests.access.test_commands import read_csv


@pytest.fixture
def term(harness, monkeypatch):
    """Two days. Ann moves from one group to another in the middle of the second."""
    monkeypatch.setenv("COLUMNS", "80")
    for name in ("cs101", "lab"):
        harness.set_group(name)
    ann, bob, day = harness.grant("Ann")[0], harness.grant("Bob")[0], harness.clock.now // DAY - 1
    record_usage(
        harness.store,
        (ann, day, "chat", "cs101", 1, 30, 20, 10, 5, 0, money.parse("0.1")),
        (ann, day + 1, "chat", "cs101", 2, 12, 8, 4, 0, 12, money.parse("0.2")),
        (ann, day + 1, "chat", "lab", 4, 8, 6, 2, 0, 0, 1),
        (bob, day, "predict", "", 8, 0, 0, 0, 0, 0, 0),
        (bob, day, "refunded", "", 0, 0, 0, 0, 0, 0, 0),
    )
    return ann, bob, day_text(day), day_text(day + 1)


def test_usage_is_told_by_day_group_key_and_route_and_adds_up(harness, term):
    ann, bob, first, second = term

    def report(*options):
        return sorted(tuple(row.values())[:-6] for row in harness.json("usage", *options))

    assert report(ann) == [(first, ann, "Ann", "chat", 1), (second, ann, "Ann", "chat", 6)]
    assert report(ann, "--since", second) == report(ann)[1:]
    assert report(ann, "--until", first) == report(ann)[:1]
    assert report("--by", "key") == sorted([(ann, "Ann", 7), (bob, "Bob", 8)])
    assert report("--by", "day") == [(first, 9), (second, 6)]
    assert report("--by", "route") == [("chat", 7), ("predict", 8)]
    assert report("--by", "group") == [("", 8), ("cs101", 3), ("lab", 4)]
    assert report("--by", "key", "--group", "cs101") == [(ann, "Ann", 3)]


def test_exports_have_every_kind_of_token_and_the_exact_cost(harness, term):
    tokens = {"input_tokens": 28, "output_tokens": 14, "cached_tokens": 5, "estimated_tokens": 12}
    options = "usage", "--by", "group", "--group", "cs101"
    expected = {"group": "cs101", "requests": 3, "tokens": 42, **tokens, "cost": 0.3}
    assert harness.json(*options) == [expected]
    rows = read_csv(harness.owner("usage", term[0], "--csv"))
    assert [*rows[0]] == ["day", "request_id", "app_name", "route", *[*expected][1:]]
    assert [row["cost"] for row in rows] == ["0.10", "0.200000001"]


def test_the_table_has_a_total_and_the_kinds_of_tokens_where_they_fit(harness, term):
    wide, narrow = (harness.owner("usage", *by).splitlines() for by in ([], ["--by", "group"]))
    assert wide[-1].split() == ["Total", "15", "50", "0.300000001"]
    assert narrow[-1].split() == ["Total", "15", "50", "34", "16", "5", "12", "0.300000001"]
    assert [line.split()[0] for line in narrow[1:3]] == ["cs101", "lab"]
    assert max(map(len, wide + narrow)) <= 80
    assert "COST" not in harness.owner("usage", term[1])
    assert harness.owner("usage", "anonymous") == "No usage is recorded.\n"


def test_mistaken_days_and_groups_are_named(sqlite_harness):
    error = sqlite_harness.error
    assert "YYYY-MM-DD" in error("usage", "--until", "01/02/2027")
    assert "earlier than" in error("usage", "--since", "2027-01-02", "--until", "2027-01-01")
    assert "no group named cs11" in error("usage", "--group", "cs11")


def test_a_holder_sees_its_own_last_year_whatever_has_become_of_its_key(make_site, location):
    site = make_site(access={"database": location})
    own, today = site.issue("--daily", "2"), site.clock.now // DAY
    id, key = own["request_id"], own["api_key"]
    record_usage(
        site.service.database,
        *((id, today - age, "chat", "", 1, 30, 20, 10, 5, 0, 2500) for age in (366, 365)),
        (id, today - 365, "chat", "lab", 1, 0, 0, 0, 0, 0, 500),
    )
    for caller in (key, key, key, site.key()):
        site.predict(caller)
    site.owner("revoke", id)
    reply = site.get("/v1/me/usage", key).json
    assert reply["currency"] == "USD"
    assert [tuple(day.values()) for day in reply["days"]] == [
        (day_text(today - 365), "chat", 2, 30, 20, 10, 5, 0, 0.000003),
        (day_text(today), "predict", 2, 0, 0, 0, 0, 0, 0),
    ]
    assert [site.get("/v1/me/usage", other).status_code for other in (None, "dk_no")] == [401] * 2
