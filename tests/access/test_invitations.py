"""Codes that approve applicants into a group, and applications that are sent twice."""

import json
import time
import uuid
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from doorkeep.access import housekeeping
from doorkeep.access.clock import DAY, day_text
from doorkeep.access.keys import decisions, group_decisions, invitations
from doorkeep.access.keys.known_keys import MAX_AGE_SECONDS
from doorkeep.errors import RequestError
from tests.access.harness import at_once
from tests.access.test_floods import count_transactions
from tests.support.instance import FORM
from tests.upstream import playing

WRONG = "0000-0000-0000-0000"


def invite(store, uses, group="cs101", last_day=None):
    return decisions.grant(store, lambda each: invitations.create(each, group, uses, last_day))[1]


def with_group(site, **limits):
    service = site.service
    group_decisions.set_group(service.database, service.config.access, "cs101", limits)
    return site


def apply(site, code=None, once=None, **fields):
    headers = {"Idempotency-Key": once} if once else {}
    return site.post(
        "/v1/access-requests", json={**FORM, "invite": code, **fields}, headers=headers
    )


def outcome(reply):
    return reply.json["status"] if reply.status_code == 201 else reply.json["error"]["code"]


def refusal(harness, code):
    with pytest.raises(RequestError) as raised:
        harness.apply(invite=code)
    return raised.value.code


def applications(site):
    return json.loads(site.owner("list", "--json"))


@pytest.fixture
def course(make_site):
    return with_group(make_site(), rpm=2)


def test_of_25_racing_applicants_on_a_code_for_20_exactly_20_get_in(harness):
    harness.set_group("cs101")
    code = invite(harness.store, 20)

    def attempt(_):
        try:
            return harness.call(harness.apply(invite=code)[1])
        except RequestError as error:
            return error.code

    assert Counter(at_once(25, attempt)) == {"ok": 20, "invite_used_up": 5}
    assert harness.rows("SELECT count(*) FROM applicants") == [(20,)]


def test_an_invited_key_works_at_once_with_the_groups_limits(course):
    applied = apply(course, invite(course.service.database, 1))
    assert outcome(applied) == "approved"
    assert [course.predict(applied.json["api_key"]).status_code for _ in range(3)] == [
        200,
        200,
        429,
    ]
    with_group(course, rpm=3)
    assert course.predict(applied.json["api_key"]).status_code == 200


def test_a_good_code_gets_in_whatever_its_address_has_spent(make_site):
    site = with_group(make_site(limits={"peer_posts_per_minute": 5}))
    assert [outcome(apply(site)) for _ in range(4)] == ["pending"] * 3 + ["rate_limited"]
    assert [outcome(apply(site, WRONG)) for _ in range(3)] == ["invite_invalid"] * 2 + [
        "rate_limited"
    ]
    code = invite(site.service.database, 8)
    assert [outcome(apply(site, code)) for _ in range(8)] == ["approved"] * 8


def test_guessing_codes_spends_the_quota_of_bad_keys_and_then_leaves_the_store_alone(
    make_site, monkeypatch
):
    site = with_group(make_site(limits={"peer_posts_per_minute": 3}))
    guesses = [outcome(apply(site, f"guess {number}")) for number in range(4)]
    assert guesses == ["invite_invalid"] * 3 + ["rate_limited"]
    assert site.predict("dk_wrong").status_code == 429
    counts, began = count_transactions(site.service.database, monkeypatch), time.monotonic()
    assert {outcome(apply(site, f"guess {number}")) for number in range(30)} == {"rate_limited"}
    assert counts["write"] == 0
    assert counts["read"] <= (time.monotonic() - began) / MAX_AGE_SECONDS + 1


def test_a_code_works_through_its_last_day_and_its_groups(course):
    store, today = course.service.database, course.clock.now // DAY
    with_group(course, last_day=today + 1)
    short, long = invite(store, 9, last_day=today), invite(store, 9)
    outcomes = []
    for _ in range(3):
        outcomes.append([outcome(apply(course, code)) for code in (short, long)])
        course.clock.advance(86_400)
    assert outcomes == [["approved"] * 2, ["invite_expired", "approved"], ["invite_expired"] * 2]
    assert len(applications(course)) == 3


def test_the_owner_makes_counts_and_ends_codes(harness):
    harness.set_group("cs101")
    last_day = day_text(harness.clock.now // DAY + 1)
    made = harness.json("group", "invite", "cs101", "--uses", "3", "--expires", last_day)
    other = harness.owner("group", "invite", "cs101", "--uses", "1").split()[-1]
    _, key = harness.apply(invite=made["invite"])
    assert harness.json("group", "show", "cs101")["invitations"] == [
        {"uses": 3, "used": 1, "expires": last_day},
        {"uses": 1, "used": 0, "expires": None},
    ]
    assert harness.owner("group", "uninvite", "cs101") == "Ended 2 codes of cs101.\n"
    for code in (made["invite"], other):
        assert refusal(harness, code) == "invite_expired"
    assert harness.call(key) == "ok"
    assert "no group named cs11" in harness.error("group", "invite", "cs11", "--uses", "1")
    past = "--uses", "1", "--expires", "2020-01-01"
    assert "has passed" in harness.error("group", "invite", "cs101", *past)


def test_neither_a_restore_nor_a_new_group_of_its_name_revives_a_code(harness, tmp_path):
    harness.set_group("cs101"), harness.set_group("lab")
    used, ended = invite(harness.store, 1), invite(harness.store, 9, "lab")
    harness.owner("backup", tmp_path / "backup")
    harness.apply(invite=used)
    harness.owner("group", "delete", "lab")
    harness.set_group("lab")
    assert refusal(harness, ended) == "invite_expired"
    harness.while_stopped("restore", tmp_path / "backup")
    assert [refusal(harness, each) for each in (used, ended)] == [
        "invite_used_up",
        "invite_expired",
    ]


def test_a_body_that_is_refused_takes_no_place(course):
    code = invite(course.service.database, 1)
    assert outcome(apply(course, code, app_name=" ")) == "invalid_input"
    assert [outcome(apply(course, code)) for _ in range(2)] == ["approved", "invite_used_up"]
    assert outcome(apply(course, " ")) == "pending"


def test_closed_applications_leave_invitations_open(make_site):
    site = with_group(make_site(access={"applications": False}))
    codes = None, WRONG, invite(site.service.database, 1)
    expected = ["applications_closed", "invite_invalid", "approved"]
    assert [outcome(apply(site, code)) for code in codes] == expected


@pytest.mark.parametrize("is_open", [True, False])
def test_an_invited_applicant_is_told_of_a_mistake_and_not_of_limits_that_do_not_apply(
    make_site, is_open
):
    site = with_group(make_site(access={"applications": is_open}))
    assert outcome([apply(site) for _ in range(4)][-1]) != "pending"
    assert outcome(apply(site, invite(site.service.database, 1), contact="")) == "invalid_input"


@given(st.data())
def test_a_code_may_be_typed_as_people_type(data):
    spellings = {"0": "0Oo", "1": "1IiLl", "K": "Kk\uff2b", "-": ["", " ", "-", "\u2013"]}
    code = "0K1K-K100-1K0K-00K1"
    typed = "".join(data.draw(st.sampled_from(spellings[each])) for each in code)
    assert (
        invitations.digest(f" {typed}\n") == invitations.digest(code) != invitations.digest(WRONG)
    )


@pytest.mark.parametrize("invited", [False, True])
def test_a_repeated_application_gets_the_same_key_and_takes_nothing_more(
    make_site, location, invited
):
    site = with_group(make_site(access={"database": location, "applications_per_hour": 1}))
    code, once = invite(site.service.database, 1) if invited else None, str(uuid.uuid4())
    first, *repeats = at_once(6, lambda _: apply(site, code, once))
    assert first.status_code == 201
    assert [each.json for each in repeats] == [first.json] * 5
    assert [each["request_id"] for each in applications(site)] == [first.json["request_id"]]
    refused = "invite_used_up" if invited else "rate_limited"
    assert outcome(apply(site, code, once, contact="other@example.com")) == refused
    assert outcome(apply(site, code, str(uuid.uuid4()))) == refused


def test_a_repeat_gives_no_successors_secret_and_after_an_hour_no_secret_at_all(course):
    once = str(uuid.uuid4())
    first = apply(course, once=once).json
    course.owner("approve", first["request_id"])
    assert apply(course, once=once).json == {**first, "status": "approved"}
    course.post("/v1/me/rotate", first["api_key"])
    assert outcome(apply(course, once=once)) == "key_replaced"
    course.clock.advance(3600)
    housekeeping.prune(course.service.database)
    salts = "SELECT * FROM idempotency_keys"
    assert course.service.database.read(lambda each: each.execute(salts).fetchall()) == []
    later = apply(course, once=once).json
    assert (later["status"], later["api_key"] == first["api_key"]) == ("pending", False)


def test_a_short_idempotency_key_is_refused(course):
    assert outcome(apply(course, once="1")) == "invalid_request"


def test_the_owner_hears_once_that_an_invitation_was_used(make_site, monkeypatch):
    with playing() as webhook:
        monkeypatch.setenv("WEBHOOK", webhook.url)
        site = with_group(make_site(access={"notify_url": "env:WEBHOOK"}))
        code, once = invite(site.service.database, 1), str(uuid.uuid4())
        apply(site, code, once), apply(site, code, once), apply(site)
        webhook.await_calls(2)
        texts = [each.json["text"] for each in webhook.received]
    assert ["approved by its invitation" in text for text in texts] == [True, False]


def test_the_store_holds_no_code_and_nothing_that_repeats_an_application(course):
    code, once = invite(course.service.database, 1), str(uuid.uuid4())
    key = apply(course, code, once).json["api_key"]
    stored = b"".join(file.read_bytes() for file in course.folder.glob("access.sqlite3*"))
    assert FORM["contact"].encode() in stored
    assert not any(each.encode() in stored for each in (code, code.replace("-", ""), once, key))
