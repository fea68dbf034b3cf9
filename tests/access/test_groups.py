"""Groups and the commands that act on their keys, on both stores."""

from functools import partial

import pytest

from doorkeep.access.clock import DAY, day_text
from doorkeep.access.housekeeping import prune

pytestmark = pytest.mark.usefixtures("keys_known_at_once")


def limits_of(harness, id, *names):
    shown = harness.json("show", id)
    return [shown[name] for name in names]


def issue(harness, *options):
    issued = harness.issue(*options)
    return issued["request_id"], issued["api_key"]


def test_a_change_to_the_group_holds_for_each_member_without_a_limit_of_its_own(harness):
    harness.owner("group", "set", "lab", "--rpm", 1, "--route", "predict")
    (plain, key), (special, its_key) = (
        issue(harness, "--group", "lab", *own) for own in ([], ["--rpm", 2])
    )
    outsider, _ = issue(harness)
    assert [harness.call(key) for _ in range(2)] == ["ok", "rate_limited"]
    assert harness.call(its_key, "generate") == "route_not_allowed"

    changed = harness.owner("group", "set", "lab", "--rpm", 50, "--all-routes", "--daily", 9)
    assert special in changed
    assert "limits --group lab --inherit" in changed
    assert "--inherit" not in harness.owner("group", "set", "lab", "--daily", 9)
    assert harness.call(key) == "ok"
    assert [harness.call(its_key, "generate") for _ in range(3)] == ["ok", "ok", "rate_limited"]
    listed = {row["request_id"]: (row["rpm"], row["daily"]) for row in harness.json("list")}
    assert listed == {plain: (50, 9), special: (2, 9), outsider: (10, 500)}
    assert [row["request_id"] for row in harness.json("list", "--group", "lab")] == [plain, special]
    assert "GROUP" in harness.owner("list")

    harness.owner("limits", "--group", "lab", "--inherit")
    assert limits_of(harness, special, "rpm", "own_limits") == [50, []]


def test_joining_keeps_what_was_set_for_the_key_and_leaving_keeps_everything(harness):
    harness.owner(
        "group", "set", "lab", "--rpm", 30, "--daily", 40, "--budget", 5, "--per", "total"
    )
    id, _ = harness.apply()
    assert "is pending: 10 a minute, 7 a day" in harness.owner("limits", id, "--daily", 7)
    assert "5.00 USD in total" in harness.owner("approve", id, "--group", "lab")
    harness.owner("limits", id, "--budget", "8.5")
    harness.owner("group", "set", "lab", "--rpm", 31, "--per", "day")
    expected = [31, 7, 8.5, "total"]
    assert limits_of(harness, id, "rpm", "daily", "budget", "per", "group") == [*expected, "lab"]
    harness.owner("approve", id, "--no-group")
    harness.owner("group", "set", "lab", "--rpm", 99)
    assert limits_of(harness, id, "rpm", "daily", "budget", "per", "group") == [*expected, None]


@pytest.mark.parametrize("later", ["2999-01-01", "never"])
def test_a_groups_expiry_ends_its_keys_and_a_later_one_brings_them_back(harness, later):
    today = harness.clock() // DAY
    harness.owner("group", "set", "lab", "--expires", day_text(today))
    (id, key), (_, lasting) = (
        issue(harness, "--group", "lab", *own) for own in ([], ["--expires", "never"])
    )
    assert harness.call(key) == "ok"
    assert "have expired" in harness.owner("group", "set", "lab", "--expires", day_text(today - 1))
    assert harness.rows("SELECT status FROM applications WHERE request_id = ?", id) == [
        ("expired",)
    ]
    assert (harness.call(key), harness.call(lasting)) == ("key_expired", "ok")
    assert "group's last day" in harness.error("issue", "Late", "--group", "lab")
    assert "changes no status" in harness.error("limits", id, "--expires", later)

    harness.owner("group", "set", "lab", "--expires", later)
    assert harness.admissions.screen.keys.look_up(key)
    assert harness.call(key) == "ok"


def test_housekeeping_records_an_expiry_that_comes_from_the_group(harness):
    harness.set_group("lab", last_day=harness.clock() // DAY)
    harness.grant(group_name="lab")
    harness.clock.advance(86_400)
    prune(harness.store)
    assert harness.rows("SELECT status FROM applications") == [("expired",)]


def test_limits_never_changes_a_status(sqlite_harness):
    harness = sqlite_harness
    (denied, key), (approved, _) = harness.apply(), harness.grant()
    harness.owner("deny", denied)
    harness.owner("limits", denied, approved, "--rpm", 77)
    assert (harness.call(key), limits_of(harness, denied, "rpm")) == ("key_denied", [77])
    assert "has passed" in harness.error("limits", denied, approved, "--expires", "2001-01-01")
    assert limits_of(harness, denied, "expires") == [None]


def test_a_group_is_deleted_only_once_no_key_would_lose_its_shared_limits(harness):
    harness.owner("group", "set", "lab", "--shared-budget", 1)
    (id, key), (other, _) = issue(harness, "--group", "lab"), issue(harness)
    harness.owner("group", "set", "lab", "--rpm", 3)
    assert "still has 1 working key" in harness.error("group", "delete", "lab")
    harness.owner("deny", id)
    harness.owner("group", "delete", "lab")
    assert harness.json("group", "list") == []
    assert limits_of(harness, id, "rpm", "group") == [3, None]
    assert (harness.call(key), limits_of(harness, other, "rpm")) == ("key_denied", [10])


def test_commands_select_a_groups_keys_however_many_batches_they_take(harness, monkeypatch):
    monkeypatch.setattr("doorkeep.access.commands.group_options._MEMBERS_AT_ONCE", 2)
    monkeypatch.setattr("doorkeep.access.keys.decisions._ERASURES_AT_ONCE", 2)
    harness.set_group("lab")
    *members, (twin, _), (outsider, _) = (
        harness.apply(contact=f"person{number}@example.com") for number in (0, 1, 2, 0, 4)
    )
    ids = [id for id, _ in members]
    harness.owner("approve", *ids, "--group", "lab")
    harness.owner("revoke", ids[0])
    harness.owner("limits", "--group", "lab", "--daily", 1)
    keys = [key for _, key in members[1:]]
    assert [harness.call(key) for key in keys * 2] == ["ok"] * 2 + ["daily_quota_exceeded"] * 2
    harness.owner("reset", "--group", "lab")
    assert [harness.call(key) for key in keys] == ["ok"] * 2
    assert harness.json("group", "show", "lab")["statuses"] == {"approved": 2, "revoked": 1}

    harness.owner("revoke", "--group", "lab")
    harness.owner("forget", "--group", "lab")
    assert {row["request_id"]: (row["status"], row["contact"]) for row in harness.json("list")} == {
        **dict.fromkeys(ids, ("revoked", "")),
        twin: ("pending", ""),
        outsider: ("pending", "person4@example.com"),
    }


@pytest.mark.parametrize(
    ("options", "periods"),
    [
        ("--shared-budget 9 --per total", ("month", "total")),
        ("--budget 1 --per day", ("day", "month")),
        ("--budget 1 --shared-budget 9 --per day", ("day", "day")),
        ("--budget 1 --per day --shared-budget 9 --shared-per total", ("day", "total")),
        ("--per total", ("total", "total")),
    ],
)
def test_per_goes_with_the_budgets_beside_it(sqlite_harness, options, periods):
    sqlite_harness.owner("group", "set", "lab", "--budget", 2, "--shared-budget", 3)
    sqlite_harness.owner("group", "set", "lab", *options.split())
    shown = sqlite_harness.json("group", "show", "lab")
    assert (shown["per"], shown["shared"][0]["per"]) == periods


def test_setting_a_budget_warns_of_providers_without_a_price(sqlite_harness):
    routes = [{"path": f"/{name}", "provider": "ollama", "model": "m"} for name in ("bare", "free")]
    sqlite_harness.configure({"llm": [routes[0], {**routes[1], "price": {"request": 0}}]})
    run = partial(sqlite_harness.run, "access", "group", "set", "lab", "--shared-budget")
    assert "a key with a budget cannot call /bare until" in run(0).stderr
    assert run("none").stderr == ""


def test_mistakes_are_named_and_change_nothing(sqlite_harness):
    harness = sqlite_harness
    id, _ = harness.apply()
    for command, expected in {
        "group set a/b": "up to 64 letters",
        "group set lab --budget 1,50": "such as 2.50",
        "group set lab --shared-budget 0.0000000001": "at most 9 decimals",
        "group set lab --shared-budget nan": "or give none",
        "group set lab --shared-tokens=-1": "--shared-tokens",
        "group show lab": "no group named lab",
        "group delete lab": "no group named lab",
        "list --group lab": "no group named lab",
        "review --group lab": "no group named lab",
        "revoke --group lab": "no group named lab",
        "issue App --group lab": "no group named lab",
        f"approve {id} --group lab": "no group named lab",
        f"approve {id} --group lab --no-group": "not both",
        f"revoke {id} --group lab": "either IDs or --group",
        "reset": "either IDs or --group",
    }.items():
        assert expected in harness.error(*command.split()), command
    assert [row["status"] for row in harness.json("list")] == ["pending"]
    assert "There are no groups" in harness.owner("group", "list")
