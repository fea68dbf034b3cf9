"""What restore and forget do to groups, money and invitations."""

import pytest

from doorkeep.access.clock import DAY
from doorkeep.access.keys import api_keys, applicants, applications, decisions, invitations
from doorkeep.access.quotas import alerts
from doorkeep.cost import Cost, Price
from doorkeep.errors import RequestError

pytestmark = pytest.mark.usefixtures("keys_known_at_once")

ONE = Cost(price=Price(request=1))


@pytest.fixture
def file(tmp_path):
    return tmp_path / "backup.sqlite3"


def invite(harness, group, uses):
    return harness.store.write(lambda each: invitations.create(each, group, uses, None))[1]


def outcome(harness, code):
    try:
        harness.apply(invite=code)
    except RequestError as error:
        return error.code
    return "ok"


def test_restoring_undoes_changes_to_groups_and_keeps_what_was_spent_and_announced(harness, file):
    harness.set_group("lab", rpm=20, shared_budget=5, shared_period="total")
    id, key = harness.grant(group_name="lab", budget=2, period="total")
    harness.call(key, "predict", ONE)
    harness.clock.advance(5 * 86_400)
    harness.call(key, "predict", ONE)
    harness.owner("backup", file)
    decisions.reset(harness.store, [id])
    harness.call(key, "predict", ONE)
    harness.call(harness.grant(group_name="lab")[1], "predict", ONE)
    (alert,) = harness.store.read(alerts.find_due)
    harness.store.write(lambda each: alerts.claim(each, alert))
    harness.set_group("lab", rpm=99, shared_budget=1000)
    harness.set_group("newer")

    assert "Groups removed, as they are not in the backup: 1" in harness.while_stopped(
        "restore", file
    )

    (group,) = harness.json("group", "list")
    assert (group["name"], group["rpm"], group["members"]) == ("lab", 20, 1)
    assert harness.json("group", "show", "lab")["log"][-1]["action"] == "restored"
    assert harness.store.read(alerts.find_due) == []
    assert harness.call(key, "predict", ONE) == "ok"
    assert harness.admit(key, "predict", ONE).states[1].spent == 5
    assert harness.call(harness.grant(group_name="lab")[1], "predict", ONE) == "budget_exceeded"


def test_a_call_that_a_backup_caught_in_flight_stays_settled(harness, file):
    harness.set_group("lab", shared_budget=10_000)
    keys = [harness.grant(group_name="lab")[1] for _ in range(2)]
    cost = Cost(0, 1000, price=Price(output=10**6))
    admission = harness.admit(keys[0], "generate", cost)
    harness.owner("backup", file)
    harness.settle(admission, 7)
    harness.settle(harness.admit(keys[1], "generate", cost), 5)
    before = harness.json("usage")
    harness.while_stopped("restore", file)
    assert harness.json("usage") == before
    assert harness.admit(keys[0], "predict", ONE).states[1].spent == 7 + 5 + 1


def test_a_key_that_its_group_ended_stays_ended_also_without_that_group(harness, file):
    harness.set_group("lab")
    older, key = harness.grant(group_name="lab")
    moved, moved_key = harness.grant()
    harness.owner("backup", file)
    harness.set_group("newer")
    decisions.approve(harness.store, [moved], {"group_name": "newer"})
    keys = [key, moved_key, *(harness.grant(group_name=name)[1] for name in ("lab", "newer"))]
    for name in ("lab", "newer"):
        harness.set_group(name, last_day=harness.clock() // DAY - 2)
    harness.while_stopped("restore", file)
    assert [harness.call(key) for key in keys] == ["key_expired"] * 4
    assert [harness.json("show", id)["group"] for id in (older, moved)] == ["lab", None]


def test_no_restore_revives_an_invitation_or_gives_its_places_again(harness, file):
    for name in ("lab", "ended"):
        harness.set_group(name)
    used, ended = invite(harness, "lab", 2), invite(harness, "ended", 9)
    harness.owner("backup", file)
    harness.apply(invite=used)
    harness.owner("group", "delete", "ended")
    newer = invite(harness, "lab", 9)
    harness.owner("backup", later := file.with_name("later"))
    harness.while_stopped("restore", file)
    outcomes = [outcome(harness, code) for code in (used, used, ended, newer)]
    assert outcomes == ["ok", "invite_used_up", "invite_expired", "invite_expired"]
    harness.while_stopped("restore", later)
    assert [outcome(harness, code) for code in (used, newer)] == outcomes[1:3]


def test_revoking_a_group_ends_its_invitations(sqlite_harness):
    harness = sqlite_harness
    harness.set_group("lab")
    code = invite(harness, "lab", 3)
    harness.apply(invite=code)
    assert "2 of 3 places left" in harness.owner("group", "show", "lab")
    assert harness.json("group", "show", "lab")["invitations"] == [
        {"uses": 3, "used": 1, "expires": None}
    ]
    assert "Ended 1 invitation" in harness.owner("revoke", "--group", "lab")
    assert outcome(harness, code) == "invite_expired"


@pytest.mark.parametrize("contact", ["ann@example.com", ""])
def test_a_name_from_a_roster_is_erased_and_stays_erased(sqlite_harness, file, contact):
    harness = sqlite_harness
    group = harness.set_group("class")

    def enrol(transaction):
        student = decisions.new_approved(harness.config.access, transaction.now(), {}, group)
        applicants.insert(transaction, student.request_id, applicants.Applicant("Ann Ng", contact))
        applications.insert(transaction, student, api_keys.new_key(), applicants.ENROLLED)

    harness.store.write(enrol)
    harness.grant("Marking script", group_name="class")
    harness.owner("backup", file)
    harness.owner("forget", "--group", "class")
    assert "Contacts that stay erased: 1" in harness.while_stopped("restore", file)
    assert {row["app_name"] for row in harness.json("list")} == {"(erased)", "Marking script"}
    assert b"Ann Ng" not in b"".join(each.read_bytes() for each in harness.store.files[:1])
