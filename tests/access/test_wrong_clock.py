"""Within a day of a clock being put right, nobody is still affected by what it did."""

import sys

import pytest

from doorkeep.access.clock import DAY, day_text, system_clock
from doorkeep.access.housekeeping import prune
from tests.access.harness import contents

DAY_SECONDS = 86_400
# Serves on a clock that is as many days ahead as a file says.
SERVE_AHEAD = """
import sys, time
from pathlib import Path
from doorkeep.cli import main

real, days = time.time_ns, Path(sys.argv[1])
time.time_ns = lambda: real() + int(days.read_text() or 0) * 86_400 * 10**9
main(["serve", "--port", "0"])
"""


def spend(harness, key):
    """How many calls of 10 tokens the key and a route budget of 20 allow."""
    return [harness.call(key, "generate", 10, budget=20) for _ in range(3)].count("ok")


@pytest.mark.parametrize("ahead", [1, 2, 365])
def test_usage_that_was_dated_ahead_counts_on_no_later_day(harness, ahead):
    _, key = harness.grant(rpm=2, daily=2, tokens=20)
    right = harness.clock.now
    harness.clock.now += ahead * DAY
    assert spend(harness, key) == 2
    harness.call("dk_no")
    harness.clock.now = right
    prune(harness.store)
    corrected = contents(harness.store)
    prune(harness.store)
    assert contents(harness.store) == corrected
    peers = "SELECT day FROM tallies WHERE subject LIKE 'peer:%' AND day > ?"
    assert harness.rows(peers, right // DAY) == []
    days = sorted({1, 2, max(ahead - 1, 1), ahead})
    for day in days:
        harness.clock.now = right + day * DAY
        prune(harness.store)
        assert spend(harness, key) == 2
    assert sum(row["requests"] for row in harness.json("usage")) == 2 + 2 * len(days)


def test_tomorrows_usage_counts_for_today_until_midnight_and_no_longer(harness):
    _, key = harness.grant(daily=1)
    harness.clock.advance(DAY_SECONDS)
    harness.call(key)
    harness.clock.advance(-DAY_SECONDS)
    for _ in range(2):
        error = harness.admit(key).error
        assert (error.code, error.retry_after) == ("daily_quota_exceeded", DAY_SECONDS // 2)
        prune(harness.store)
    harness.clock.advance(error.retry_after)
    assert [harness.call(key), harness.call(key)] == ["ok", "daily_quota_exceeded"]


def test_keys_that_it_expired_work_through_their_last_day_and_others_stay_stopped(harness):
    today = harness.clock.now // DAY
    harness.clock.advance(-DAY_SECONDS)
    days = {"over": today - 1, "today": today, "later": today + 30, "denied": today + 30}
    granted = {name: harness.grant(last_day=day) for name, day in days.items()}
    harness.clock.advance(366 * DAY_SECONDS)
    prune(harness.store)
    harness.owner("deny", granted["denied"][0])
    assert harness.call(granted["later"][1]) == "key_expired"
    harness.clock.advance(-365 * DAY_SECONDS)
    assert len(harness.json("list", "--status", "approved")) == 2
    prune(harness.store)
    harness.clock.now = (today + 1) * DAY - 1
    codes = [harness.call(key) for _, key in granted.values()]
    assert codes == ["key_expired", "ok", "ok", "key_denied"]
    assert "the clock was put back" in harness.owner("log", granted["later"][0], "--csv")


def test_a_clock_that_is_years_behind_for_a_while_changes_no_report(harness):
    _, key = harness.grant()
    harness.call(key)
    before, right = harness.json("usage"), harness.clock.now
    harness.clock.now = DAY
    prune(harness.store)
    harness.clock.now = right
    assert harness.json("usage") == before


def test_rows_dated_ahead_in_a_backup_make_a_restore_lose_nothing(sqlite_harness, tmp_path):
    harness = sqlite_harness
    harness.clock.advance(360 * DAY_SECONDS)
    _, key = harness.grant()
    harness.call(key)
    harness.clock.advance(-365 * DAY_SECONDS)
    harness.owner("backup", tmp_path / "backup")
    harness.call(key := harness.self_service.rotate(key))
    before = harness.json("usage"), harness.json("log")
    harness.while_stopped("restore", tmp_path / "backup")
    assert harness.json("usage") == before[0]
    assert [entry for entry in harness.json("log") if entry in before[1]] == before[1]


def test_a_real_service_lets_a_key_back_in_after_a_year_ahead(make_server, tmp_path):
    (days := tmp_path / "days").write_text("0")
    server = make_server().start([sys.executable, "-c", SERVE_AHEAD, days])
    spent = server.key("--daily", "1")
    expiring = server.key("--expires", day_text(system_clock() // DAY + 30))
    days.write_text("365")
    assert [server.predict(key).status_code for key in (spent, spent, expiring)] == [200, 429, 403]
    days.write_text("0")
    assert [server.predict(key).status_code for key in (spent, expiring)] == [200, 200]
