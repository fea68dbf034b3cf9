"""The owner's commands. Those that query the store run on both kinds."""

import csv
import io
import json
import os
import re
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from doorkeep.access.clock import DAY, day_text
from doorkeep.access.commands import access
from doorkeep.access.commands.exports import cell, json_text
from doorkeep.access.keys import decisions
from doorkeep.layout import CUT
from doorkeep.terminal import printable
from tests.support.instance import Instance
from tests.support.server import CHECKOUT

pytestmark = pytest.mark.usefixtures("keys_known_at_once")

HOSTILE = "\x1b]0;owned\x07\x1b[2J\x9b31m\u202e[bold red]x[/]\r\nStatus approved"


@pytest.fixture(autouse=True)
def narrow_screen(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


def read_csv(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_an_application_goes_through_every_status_and_the_log_tells_it(harness):
    id, key = harness.apply()
    assert harness.call(key) == "key_pending"
    harness.owner("deny", id[:6].upper())
    assert harness.call(key) == "key_denied"
    harness.owner("approve", id, "--rpm", "1", "--route", "predict", "--expires", "2999-01-01")
    assert [harness.call(key, "other"), harness.call(key)] == ["route_not_allowed", "ok"]
    harness.owner("approve", id, "--daily", "7")
    assert harness.call(key) == "rate_limited"
    (row,) = harness.json("list")
    assert row | {"created": None} == {
        **{"request_id": id, "app_name": "Field notes", "contact": "team@example.com"},
        **{"purpose": "", "status": "approved", "rpm": 1, "daily": 7, "tokens": 100_000},
        **{"routes": ["predict"], "expires": "2999-01-01", "created": None},
        **{"repeated_contact": False, "group": None, "budget": None, "per": None},
    }
    harness.owner("approve", id, "--all-routes", "--expires", "never")
    harness.owner("revoke", id)
    assert harness.call(key) == "key_revoked"
    assert "never works again" in harness.error("approve", id)
    assert "never works again" in harness.error("reissue", id)
    assert "is revoked" in harness.owner("deny", id)
    log = harness.json("log", id)
    actions = ["applied", "denied", "approved", "changed", "changed", "revoked"]
    assert [entry["action"] for entry in log] == actions
    assert log[4]["detail"] == "1 a minute, 7 a day, 100,000 tokens a day, every route"
    assert harness.json("show", id)["log"] == log


def test_only_an_approve_that_names_no_other_key_reinstates_a_denied_one(server):
    good, denied = server.issue(), server.issue()
    server.owner("deny", denied["request_id"])
    result = server.run("access", "approve", good["request_id"], denied["request_id"], "--rpm", 60)
    assert result.exit_code == 1
    assert f"{denied['request_id']} is denied, so nothing was changed" in result.stderr
    assert server.predict(denied["api_key"]).status_code == 403
    assert server.get("/v1/me", good["api_key"]).json()["limits"]["rpm"] == 10
    assert "reinstated" not in server.owner("approve", good["request_id"])
    assert "was denied, and is now reinstated" in server.owner("approve", denied["request_id"])
    assert server.predict(denied["api_key"]).ok


def test_an_id_may_be_any_unique_prefix(harness, monkeypatch):
    ids = ["aa0000000000", "a90000000001", "a10000000000", "a1f000000000", "ab0000000000"]
    monkeypatch.setattr("doorkeep.access.keys.api_keys.new_request_id", iter(ids).__next__)
    for _ in ids:
        harness.apply()
    for prefix, id in {"aa": ids[0], "a9": ids[1], "a10": ids[2], "a1f": ids[3]}.items():
        assert harness.json("show", prefix)["request_id"] == id
    assert f"fits both {ids[2]} and {ids[3]}" in harness.error("approve", "a1")
    assert "No application's ID starts with b" in harness.error("approve", "aa", "b")
    assert "dk_" not in harness.error("show", "dk_pasted_by_mistake")
    assert len(harness.json("list", "--status", "pending")) == len(ids)


def test_list_filters_by_status_also_before_an_expiry_is_recorded(harness):
    harness.clock.advance(-2 * 86_400)
    (overdue, _), (good, _) = harness.grant(last_day=harness.clock.now // DAY), harness.grant()
    assert [row["request_id"] for row in harness.json("list", "--status", "expired")] == [overdue]
    assert [row["request_id"] for row in harness.json("list", "--status", "approved")] == [good]
    assert harness.owner("list", "--status", "denied") == "There are no denied applications.\n"
    assert harness.json("list", "--status", "denied") == []
    assert "has passed" in harness.error("approve", overdue)


def test_list_flags_repeated_and_look_alike_contacts(sqlite_harness):
    harness = sqlite_harness
    contacts = ["ann@example.com", "ANN@Example.com", "\u0430nn@example.com", "bob@example.com"]
    ids = [harness.apply("App", contact)[0] for contact in contacts]
    harness.grant(), harness.grant()
    harness.owner("approve", ids[0])
    lines = {line[:12]: line for line in harness.owner("list", "--status", "pending").splitlines()}
    assert [lines[id][36:38] for id in ids[1:]] == ["* ", " !", "  "]
    assert {row["request_id"] for row in harness.json("list") if row["repeated_contact"]} == {
        *ids[:2]
    }
    assert re.search(rf"Also given by +{ids[0]} \(approved\)", harness.owner("show", ids[1]))
    assert r"\u0430nn@example.com" in harness.owner("show", ids[2])


def test_a_long_contact_is_cut_visibly_and_keeps_its_real_domain(sqlite_harness):
    contact = "director@university.example" + " " * 40 + ".attacker.test"
    id, _ = sqlite_harness.apply(contact=contact)
    assert re.search(rf"{CUT} *\.attacker\.test\n", sqlite_harness.owner("list"))
    assert sqlite_harness.json("show", id)["contact"] == contact


@pytest.mark.parametrize("text", [HOSTILE, "漢字とカタカナ" * 14, "👩‍🔬é" * 25, "x" * 100])
def test_every_table_fits_80_columns_and_obeys_nothing_that_an_applicant_wrote(
    sqlite_harness, text
):
    harness = sqlite_harness
    id, key = harness.apply(text, text, text * 3)
    outputs = [harness.owner("review", input="s\n")]
    assert printable(text) in harness.owner("approve", id, "--tokens", "999999999999999")
    harness.call(key, "r" * 100, 10**14)
    outputs += [harness.owner(*command) for command in (["list"], ["show", id], ["usage"], ["log"])]
    for line in "".join(outputs).split("\n"):
        assert line.isprintable()
        assert cell_len(line) <= 80, line
        assert not line.startswith("Status approved")
    for command in (["list", "--json"], ["show", id, "--json"], ["list", "--csv"]):
        assert harness.owner(*command).replace("\n", "").isprintable()
    assert harness.json("list")[0]["app_name"] == harness.json("usage")[0]["app_name"] == text


@given(st.text() | st.text('=+-@;\t\r" a'))
def test_exported_text_is_exact_in_json_and_never_a_formula_in_csv(text):
    assert json.loads(json_text(text)) == text
    assert json_text(text).isascii()
    assert not any(
        part.lstrip('" ').startswith(tuple("=+-@\t\r")) for part in cell(text).split(";")
    )


def test_csv_files_hold_no_formula(sqlite_harness):
    id, key = sqlite_harness.apply("=HYPERLINK(A1)", "+1 555 0100", "@SUM(A1),\n-2")
    sqlite_harness.owner("approve", id)
    sqlite_harness.call(key)
    (row,) = read_csv(sqlite_harness.owner("list", "--csv"))
    assert [row["app_name"], row["contact"]] == ["'=HYPERLINK(A1)", "'+1 555 0100"]
    assert row["purpose"] == "'@SUM(A1),\\n-2"
    assert read_csv(sqlite_harness.owner("usage", "--csv"))[0]["app_name"] == "'=HYPERLINK(A1)"


def test_review_acts_on_each_answer_at_once(sqlite_harness):
    harness, ids = sqlite_harness, []
    for number in range(5):
        harness.clock.advance(1)
        ids.append(harness.apply(f"App {number}", purpose="To count penguins")[0])
    output = harness.owner("review", "--rpm", "77", input="what\nA\ndeny\n\nq\n")
    assert "To count penguins" in output
    assert "4 of 5" in output
    assert "5 of 5" not in output
    assert harness.run("access", "review", input="a\n").exit_code == 1
    found = [(row["status"], row["rpm"]) for row in harness.json("list")]
    assert found == [("approved", 77), ("denied", 10), ("approved", 10), *[("pending", 10)] * 2]


def test_review_leaves_alone_what_was_decided_while_it_waited(sqlite_harness, monkeypatch):
    harness, ids = sqlite_harness, []
    for _ in range(3):
        harness.clock.advance(1)
        ids.append(harness.apply()[0])
    meanwhile = iter([([ids[0]], "revoked"), ([ids[1]], "denied"), ([], "denied")])

    def answer(*arguments, **options):
        decisions.withdraw(harness.store, *next(meanwhile))
        return "a"

    monkeypatch.setattr("click.prompt", answer)
    assert f"{ids[1]} was denied in the meantime" in harness.owner("review")
    assert [row["status"] for row in harness.json("list")] == ["revoked", "denied", "approved"]


def test_a_key_gets_the_defaults_of_the_instance_that_its_database_belongs_to(tmp_path):
    here, there = Instance(tmp_path / "here"), Instance(tmp_path / "there")
    here.configure({"access": {"rpm": 11}})
    there.configure({"access": {"rpm": 77}})
    assert "77 a minute" in here.owner("--db", there.database, "issue", "App")
    assert "11 a minute" in here.owner("--db", there.folder / "unnamed.sqlite3", "issue", "App")


def test_reissue_changes_the_secret_and_nothing_else(harness):
    id, old = harness.grant(rpm=2)
    harness.call(old)
    result = harness.run("access", "reissue", id, "--json")
    assert "A contact proves nothing" in result.stderr
    new = json.loads(result.stdout)["api_key"]
    assert [harness.call(each) for each in (old, new, new)] == [
        "key_replaced",
        "ok",
        "rate_limited",
    ]
    assert harness.json("show", id)["used"] == {"requests": 2, "tokens": 0}
    pending, _ = harness.apply()
    assert harness.call(harness.json("reissue", pending)["api_key"]) == "key_pending"


def test_a_key_on_standard_input_stands_for_its_id_also_after_it_was_replaced(harness):
    (id, leaked), (other, second), (_, bystander) = (harness.grant() for _ in range(3))
    for command in ("show", "log", "approve"):
        assert id in harness.owner(command, "-", input=f"{leaked}\r\n")
    new = json.loads(harness.owner("reissue", "-", "--json", input=leaked))["api_key"]
    for command, text, reason in [
        ("revoke", "", "no key on standard input"),
        ("revoke", f"{second}\n{leaked[:-1]}", "no application has had"),
        ("show", f"{second}\n{leaked}", "takes one key"),
    ]:
        result = harness.run("access", command, "-", input=text)
        assert reason in result.stderr
        assert "dk_" not in result.output
    assert harness.call(second) == "ok"
    result = harness.run("access", "revoke", "-", input=f"{leaked}\n{second}\n")
    assert f"an earlier key of {id}" in result.stderr
    assert f"{other} (Test) is revoked" in result.stdout
    assert [harness.call(key) for key in (new, second, bystander)] == [*["key_revoked"] * 2, "ok"]


def test_long_tables_say_that_they_are_cut_and_exports_are_whole(harness, monkeypatch):
    for module in ("exports", "history", "usage"):
        monkeypatch.setattr(f"doorkeep.access.commands.{module}.TABLE_ROWS", 2)
    for module in ("sqlite.connection", "postgres.transaction"):
        monkeypatch.setattr(f"doorkeep.access.stores.{module}.BATCH_ROWS", 2)
    ids = []
    for _ in range(5):
        harness.clock.advance(86_400)
        id, key = harness.grant()
        harness.call(key)
        ids.append(id)
    for command in ("usage", "log"):
        table = harness.owner(command)
        assert re.findall(r"\b[0-9a-f]{12}\b", table) == ids[-2:]
        assert "only the latest 2 rows" in table
        assert "Total" not in table
        assert len(harness.json(command)) == len(read_csv(harness.owner(command, "--csv"))) == 5
    assert len(harness.json("log", "--since", day_text(harness.clock.now // DAY))) == 1


def test_forget_erases_a_contact_wherever_it_was_given_and_leaves_the_key_working(harness):
    first, key = harness.apply("Ann@example.com's app", "ann@example.com", "I am Ann")
    second, _ = harness.apply("Second", "ANN@example.com")
    other, _ = harness.apply("Other", "bob@example.com", "Mine")
    harness.owner("approve", first)
    assert f"{first}, {second}" in harness.owner("forget", first)
    rows = {row["request_id"]: list(row.values())[1:4] for row in harness.json("list")}
    assert rows == {
        first: ["(erased)", "", ""],
        second: ["Second", "", ""],
        other: ["Other", "bob@example.com", "Mine"],
    }
    assert harness.call(key) == "ok"
    assert harness.owner("forget", first) == "That application has no contact.\n"


def test_after_forget_the_contact_is_in_no_file_of_a_store_that_is_in_use(sqlite_harness):
    harness, contacts = sqlite_harness, [f"person{number:03}@example.com" for number in range(300)]
    ids = [harness.apply("App", each, each * (n % 70))[0] for n, each in enumerate(contacts)]
    harness.store.maintain()

    def found():
        stored = b"".join(file.read_bytes() for file in harness.folder.glob("access.sqlite3*"))
        return {match.decode() for match in re.findall(rb"person\d+@example\.com", stored)}

    for id in ids[::5]:
        decisions.forget(harness.store, id)
    assert found() == set(contacts) - set(contacts[::5])


def test_the_commands_work_as_flask_access(sqlite_harness):
    id, key = sqlite_harness.apply()
    subprocess.run(
        [sys.executable, "-m", "flask", "access", "approve", id],
        cwd=CHECKOUT,
        env={**os.environ, "DOORKEEP_INSTANCE": str(sqlite_harness.folder)},
        check=True,
    )
    assert sqlite_harness.call(key) == "ok"


def test_the_commands_import_nothing_heavy_and_print_on_any_terminal(sqlite_harness, monkeypatch):
    sqlite_harness.apply("漢字")
    monkeypatch.setenv("PYTHONIOENCODING", "latin-1")
    command = ["-X", "importtime", "-m", "doorkeep", "--instance", sqlite_harness.folder, "access"]
    run = subprocess.run([sys.executable, *command, "list"], capture_output=True, text=True)
    imported = set(re.findall(r"\| +(\w+)", run.stderr))
    assert r"\u6f22" in run.stdout
    assert "sqlite3" in imported
    assert not imported & {"numpy", "flask", "requests", "psycopg", "sklearn"}


def test_the_guide_names_every_command_and_option():
    guide = "".join(
        (CHECKOUT / f"docs/{page}.md").read_text() for page in ("keys", "usage", "enrolment")
    )
    for name, command in access.commands.items():
        assert f"`{name}" in guide
        flags = [flag for each in command.params for flag in each.opts if flag.startswith("--")]
        assert [flag for flag in flags if flag not in guide] == []
