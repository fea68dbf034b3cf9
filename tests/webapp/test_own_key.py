"""What a developer can do with a key, and what the owner is told of new ones."""

import json
import logging
import re

import pytest

from doorkeep.access.clock import DAY, day_text
from doorkeep.access.keys import notifier, webhook
from doorkeep.access.keys.applicants import Applicant
from doorkeep.errors import ConfigError, RequestError
from tests.support.instance import BODY, FORM
from tests.support.server import eventually
from tests.upstream import playing, refusing_url

APPLY = "/v1/access-requests"
HOOK = "/services/T0/secret-part"


def outcome(reply):
    return reply.json["error"]["code"] if reply.status_code >= 400 else reply.status_code


def test_a_key_sees_its_status_and_what_is_left_and_looking_is_free(site):
    applied = site.post(APPLY, json=FORM).json
    key = applied["api_key"]
    assert site.get("/v1/me", key).json["status"] == "pending"
    site.owner("approve", applied["request_id"], "--rpm", "5", "--route", "predict")
    site.predict(key)
    site.clock.advance(15)
    site.predict(key)
    site.get("/v1/me", key)
    assert site.get("/v1/me", key).json == {
        "request_id": applied["request_id"],
        "app_name": FORM["app_name"],
        "status": "approved",
        "limits": {"rpm": 5, "daily": 500, "tokens": 100_000},
        "remaining": {"rpm": 3, "daily": 498, "tokens": 100_000},
        "resets_in": {"minute": 45, "day": 12 * 3600 - 15},
        "routes": ["predict"],
        "expires": None,
        **{"group": None, "tokens_held": 0, "currency": "USD", "owner_contact": None},
        "budgets": [
            {
                **{"unit": "tokens", "shared": False, "per": "day", "limit": 100_000},
                **{"used": 0, "held": 0, "remaining": 100_000, "resets_in": 12 * 3600 - 15},
            }
        ],
    }
    assert [outcome(site.get("/v1/me", each)) for each in (None, "dk_no")] == ["unauthorized"] * 2


def test_rotating_works_with_the_quota_spent_and_resets_nothing(site):
    old = site.key("--daily", "1")
    site.predict(old)
    reply = site.post("/v1/me/rotate", old)
    assert reply.headers["Cache-Control"] == "no-store"
    assert outcome(site.predict(reply.json["api_key"])) == "daily_quota_exceeded"


def test_a_key_rotates_three_times_a_day_and_only_while_approved(site):
    key = site.key()
    for _ in range(3):
        key = site.post("/v1/me/rotate", key).json["api_key"]
    refused = site.post("/v1/me/rotate", key)
    assert refused.status_code == 429
    assert outcome(site.predict(key)) == 200
    site.clock.advance(int(refused.headers["Retry-After"]))
    assert outcome(site.post("/v1/me/rotate", key)) == 200
    pending = site.post(APPLY, json=FORM).json["api_key"]
    assert outcome(site.post("/v1/me/rotate", pending)) == "key_pending"


def test_a_replaced_secret_can_do_nothing_and_is_told_what_to_do(server):
    issued = server.issue()
    stolen = server.post("/v1/me/rotate", issued["api_key"]).json()["api_key"]
    newest = json.loads(server.owner("reissue", "-", "--json", input=issued["api_key"]))["api_key"]
    for old in (issued["api_key"], stolen):
        posts = [server.post(f"/v1/me/{action}", old) for action in ("revoke", "rotate")]
        for reply in (*posts, server.predict(old), server.get("/v1/me", old)):
            assert (reply.status_code, reply.json()["error"]["code"]) == (401, "key_replaced")
            assert "ask the owner to reissue" in reply.json()["error"]["message"]
            assert reply.headers["WWW-Authenticate"] == "Bearer"
    assert server.predict(newest).ok


def test_a_revocation_that_was_let_in_just_before_a_rotation_ends_nothing(site):
    old = site.key()
    new = site.post("/v1/me/rotate", old).json["api_key"]
    with pytest.raises(RequestError, match="was replaced"):
        site.service.self_service.revoke(old)
    assert outcome(site.predict(new)) == 200


def test_revoking_works_whatever_is_spent_and_is_for_good(make_site):
    site = make_site(limits={"peer_posts_per_minute": 1, "peer_counts_approved": True})
    issued = site.issue("--daily", "1")
    site.predict(issued["api_key"])
    reply = site.post("/v1/me/revoke", issued["api_key"])
    assert reply.json == {"request_id": issued["request_id"], "status": "revoked"}
    site.clock.advance(60)
    assert outcome(site.predict(issued["api_key"])) == "key_revoked"
    assert site.run("access", "approve", issued["request_id"]).exit_code == 1
    assert "by the key's holder" in site.owner("log")


def test_a_scope_keeps_a_key_to_its_routes_at_no_cost(make_site, iris_file):
    site = make_site(classifier=[{"path": p, "checkpoint": str(iris_file)} for p in ("/a", "/b")])
    issued = site.issue("--route", "a", "--rpm", "2")

    def call(path):
        return outcome(site.post(path, issued["api_key"], json=BODY))

    assert [call("/b"), call("/b"), call("/a")] == [*["route_not_allowed"] * 2, 200]
    mistyped = site.run("access", "approve", issued["request_id"], "--route", "c")
    assert "no route named c has been served, only: a, b" in mistyped.stderr
    site.owner("approve", issued["request_id"], "--all-routes")
    assert [call("/b"), call("/b")] == [200, "rate_limited"]


def test_a_key_lasts_through_its_last_day_and_can_be_extended(site):
    tomorrow = day_text(site.clock.now // DAY + 1)
    issued = site.issue("--expires", tomorrow)
    site.clock.advance(36 * 3600 - 0.001)
    assert outcome(site.predict(issued["api_key"])) == 200
    site.clock.advance(0.001)
    me = site.get("/v1/me", issued["api_key"]).json
    assert (me["status"], me["expires"]) == ("expired", tomorrow)
    assert outcome(site.predict(issued["api_key"])) == "key_expired"
    site.owner("approve", issued["request_id"], "--expires", "never")
    assert outcome(site.predict(issued["api_key"])) == 200


def test_closed_applications_store_nothing_and_keys_go_on_working(make_site):
    site = make_site(access={"applications": False})
    assert outcome(site.post(APPLY, json=FORM)) == "applications_closed"
    assert site.owner("list") == "There are no applications.\n"
    assert APPLY not in site.get("/openapi.json").json["paths"]
    assert outcome(site.predict(site.key())) == 200


@pytest.mark.parametrize("name", ["", " ", "\u3000", "a\nb", "a\x00", "\x1b[2J", "x" * 101])
def test_a_name_is_one_short_line_with_something_on_it(site, name):
    assert outcome(site.post(APPLY, json={**FORM, "app_name": name})) == "invalid_input"


@pytest.fixture
def hook():
    with playing() as upstream:
        yield upstream


@pytest.fixture
def notifying(make_site, monkeypatch, caplog):
    def notifying(url):
        caplog.set_level(logging.INFO)
        monkeypatch.setenv("HOOK", url + HOOK)
        limits = {"applications_per_hour": 99, "applications_per_day": 99}
        return make_site(title="Lab", access={"notify_url": "env:HOOK", **limits})

    return notifying


def test_the_owner_is_told_of_each_stored_application_and_never_its_key(notifying, hook):
    site = notifying(hook.url)
    site.post(APPLY, json={})
    applied = site.post(APPLY, json={**FORM, "purpose": "Counting\npenguins"}).json
    hook.await_calls()
    (told,) = hook.received
    assert (told.path, told.headers["Content-Type"]) == (HOOK, "application/json")
    assert told.json["text"] == (
        f"New application {applied['request_id']} for `Lab`\n"
        "App: `Field notes`\nContact: `team@example.com`\nPurpose: `Counting penguins`"
    )
    assert applied["api_key"].encode() not in told.body


def test_an_applicants_markup_and_mentions_stay_text():
    hostile = (
        "` <!channel> <@U1> <https://a.test|bank> [a](b) &lt; @everyone x@here @ann\n*b*\u202e"
    )
    text = notifier.message("Lab", "0" * 12, Applicant(hostile, hostile, hostile * 20))
    assert not re.search(r"[<>\u202e]|@\w", text)
    assert "&lt;!channel&gt;" in text
    assert "&amp;lt;" in text
    assert all(re.fullmatch(r"\w+: `[^`]+`", line) for line in text.split("\n")[1:])
    assert text.endswith("…`")


def test_a_receiver_that_hangs_costs_applicants_nothing(notifying, hook, monkeypatch, caplog):
    monkeypatch.setattr(notifier, "MAX_WAITING", 2)
    monkeypatch.setattr(webhook, "_CALL_SECONDS", 600)
    monkeypatch.setattr(notifier, "_CLOSING_SECONDS", 0)
    hook.script = lambda exchange: exchange.hold()
    site = notifying(hook.url)
    assert outcome(site.post(APPLY, json=FORM)) == 201
    hook.await_calls()
    assert [outcome(site.post(APPLY, json=FORM)) for _ in range(5)] == [201] * 5
    assert "too many notices are waiting" in caplog.text
    site.service.close()
    hook.await_hang_ups()


def test_failures_are_logged_without_the_url_and_the_next_notice_goes_out(notifying, hook, caplog):
    hook.replies(b"body of the error", 302, {"Location": f"{hook.url}/elsewhere"})
    site = notifying(hook.url)
    assert [outcome(site.post(APPLY, json=FORM)) for _ in range(2)] == [201, 201]
    hook.await_calls(2)
    with refusing_url() as url:
        assert outcome(notifying(url).post(APPLY, json=FORM)) == 201
        eventually(lambda: "no connection could be made" in caplog.text)
    assert "it answered 302" in caplog.text
    assert {told.path for told in hook.received} == {HOOK}
    assert not re.search("secret-part|127.0.0.1|body of", caplog.text)


@pytest.mark.parametrize("url", ["http://chat.invalid", "ftp://127.0.0.1", "https://a:b@127.0.0.1"])
def test_an_unsafe_url_stops_the_start_and_is_not_repeated(notifying, url):
    with pytest.raises(ConfigError, match=r"access\.notify_url: the secret env:HOOK must") as error:
        notifying(url)
    assert "secret-part" not in str(error.value)
