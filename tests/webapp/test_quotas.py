import sqlite3
from contextlib import closing

import pytest

from doorkeep.webapp.get_limiter import GetLimiter
from tests.support.instance import FORM

MIDNIGHT = 12 * 3600  # from the fake clock's noon


def outcome(reply):
    return reply.json.get("error", {}).get("code", reply.status_code)


def admitted(site, key, calls, **options):
    return [site.predict(key, **options).status_code for _ in range(calls)].count(200)


def apply(site, **options):
    return site.post("/v1/access-requests", json=FORM, **options)


def test_a_key_works_from_its_approval_until_its_revocation(site):
    applied = apply(site)
    assert (applied.status_code, applied.headers["Cache-Control"]) == (201, "no-store")
    key, request_id = applied.json["api_key"], applied.json["request_id"]
    assert outcome(site.predict(key)) == "key_pending"
    for command, expected in [("deny", "key_denied"), ("approve", 200), ("revoke", "key_revoked")]:
        site.owner(command, request_id[:6])
        assert outcome(site.predict(key)) == expected
    assert site.run("access", "approve", request_id).exit_code == 1
    site.owner("deny", request_id)
    assert outcome(site.predict(key)) == "key_revoked"


def test_replies_say_what_is_left(site):
    key = site.key()
    site.predict(key)
    site.clock.advance(20)
    headers = site.predict(key).headers
    assert headers["RateLimit-Policy"] == '"minute";q=10;w=60, "day";q=500;w=86400'
    assert headers["RateLimit"] == f'"minute";r=8;t=40, "day";r=498;t={MIDNIGHT - 20}'


@pytest.mark.parametrize("start", [59.9, MIDNIGHT - 0.1])
def test_no_edge_of_a_minute_or_a_day_doubles_the_minutes_quota(site, start):
    key = site.key()
    site.clock.advance(start)
    assert admitted(site, key, 11) == 10
    site.clock.advance(59.999_999)
    assert admitted(site, key, 1) == 0
    site.clock.advance(0.000_001)
    assert admitted(site, key, 11) == 10


def test_the_daily_quota_renews_at_utc_midnight_and_not_before(site):
    key = site.key("--daily", "3")
    assert admitted(site, key, 4) == 3
    site.clock.advance(MIDNIGHT - 0.000_001)
    refused = site.predict(key)
    assert (outcome(refused), refused.headers["Retry-After"]) == ("daily_quota_exceeded", "1")
    assert refused.headers["X-Should-Retry"] == "false"
    site.clock.advance(0.000_001)
    assert admitted(site, key, 4) == 3


@pytest.mark.parametrize(
    ("options", "start", "code", "wait"),
    [
        (("--rpm", "2"), 0, "rate_limited", 60),
        (("--rpm", "2", "--daily", "2"), 0, "daily_quota_exceeded", MIDNIGHT),
        (("--rpm", "2", "--daily", "2"), MIDNIGHT - 5, "rate_limited", 60),
    ],
)
def test_waiting_exactly_retry_after_succeeds(site, options, start, code, wait):
    key = site.key(*options)
    site.clock.advance(start)
    admitted(site, key, 2)
    site.clock.advance(0.4)
    refused = site.predict(key)
    assert (outcome(refused), refused.headers["Retry-After"]) == (code, str(wait))
    site.clock.advance(wait - 1)
    assert admitted(site, key, 1) == 0
    site.clock.advance(1)
    assert admitted(site, key, 1) == 1


def test_retry_after_holds_when_a_limit_was_lowered(site):
    issued = site.issue()
    for _ in range(6):
        site.predict(issued["api_key"])
        site.clock.advance(5)
    site.owner("approve", issued["request_id"], "--rpm", "2")
    assert site.predict(issued["api_key"]).headers["Retry-After"] == "50"
    site.clock.advance(50)
    assert admitted(site, issued["api_key"], 2) == 1


def test_a_clock_that_steps_back_grants_nothing_and_locks_nobody_out(site):
    minute, day = site.key("--rpm", "2"), site.key("--daily", "2")
    assert (admitted(site, minute, 2), admitted(site, day, 2)) == (2, 2)
    site.clock.advance(-86_400)
    assert admitted(site, day, 1) == 0
    assert site.predict(minute).headers["Retry-After"] == "60"
    site.clock.advance(60)
    assert admitted(site, minute, 3) == 2


def test_a_bad_body_is_charged_and_a_refused_request_is_not(site):
    key = site.key("--rpm", "2")
    assert site.post("/predict", key, json={}).status_code == 400
    assert outcome(site.predict(key, headers={"Host": "elsewhere.example"})) == "invalid_host"
    assert outcome(site.predict(key, headers={"Origin": "null"})) == "origin_rejected"
    assert admitted(site, key, 5) == 1
    assert site.get("/v1/me", key).json["remaining"]["daily"] == 498


def test_bad_keys_spend_their_peers_quota_and_lock_no_neighbour_out(site):
    key = site.key("--rpm", "600")
    outcomes = [outcome(site.predict("dk_wrong")) for _ in range(61)]
    assert outcomes == ["unauthorized"] * 60 + ["rate_limited"]
    assert outcome(apply(site)) == "rate_limited"
    assert outcome(site.predict("dk_wrong", source="127.0.0.2")) == "unauthorized"
    assert admitted(site, key, 70) == 70


def test_the_early_calls_of_a_pending_key_lock_out_nobody_but_itself(make_site):
    site = make_site(limits={"peer_posts_per_minute": 4, "peer_gets_per_minute": 4})
    eager, patient = (apply(site).json for _ in range(2))
    calls = [site.predict(eager["api_key"]) for _ in range(9)]
    assert [*map(outcome, calls)] == ["key_pending"] * 4 + ["rate_limited"] * 5
    assert calls[-1].json["error"]["message"].startswith("a key that is not approved is limited")
    polls = [outcome(site.get("/v1/me", eager["api_key"])) for _ in range(9)]
    assert polls == [200] * 4 + ["rate_limited"] * 5
    assert outcome(site.predict(patient["api_key"])) == "key_pending"
    assert site.get("/v1/me", patient["api_key"]).json["status"] == "pending"
    assert (site.get("/docs").status_code, apply(site).status_code) == (200, 201)
    site.owner("approve", eager["request_id"])
    assert site.predict(eager["api_key"]).status_code == 200
    assert site.get("/v1/me", eager["api_key"]).status_code == 200


def test_a_peers_posts_are_limited_by_the_day_too(make_site):
    site = make_site(limits={"peer_posts_per_day": 2})
    assert [outcome(site.predict()) for _ in range(3)][1:] == [
        "unauthorized",
        "daily_quota_exceeded",
    ]


def test_peer_counts_approved_charges_all_quotas_or_none(make_site):
    site = make_site(limits={"peer_counts_approved": True, "peer_posts_per_minute": 3})
    key = site.key("--rpm", "5")
    assert admitted(site, key, 6) == 3
    assert admitted(site, key, 6, source="127.0.0.2") == 2


def test_the_whole_service_limit_spans_keys_and_strangers_cannot_spend_it(make_site):
    site = make_site(limits={"requests_per_minute": 3})
    admitted(site, "dk_wrong", 5)
    assert [admitted(site, site.key(), 2) for _ in range(3)] == [2, 1, 0]


def test_only_stored_applications_count_three_an_hour_and_ten_a_day(site):
    assert site.post("/v1/access-requests", json={"app_name": " "}).status_code == 400
    stored = []
    for _ in range(5):
        replies = [apply(site) for _ in range(4)]
        stored.append([reply.status_code for reply in replies].count(201))
        site.clock.advance(3600)
    assert stored == [3, 3, 3, 1, 0]
    assert replies[-1].headers["Retry-After"] == str(MIDNIGHT - 4 * 3600)
    assert apply(site, source="127.0.0.2").status_code == 201


def test_anonymous_callers_share_one_quota_and_a_bad_key_still_fails(make_site):
    site = make_site(access={"allow_anonymous": True})
    assert outcome(site.predict("dk_wrong")) == "unauthorized"
    assert outcome(site.predict(headers={"Authorization": "Basic eDp5"})) == "unauthorized"
    assert outcome(site.predict(apply(site).json["api_key"])) == "key_pending"
    assert outcome(site.predict(headers={"X-Forwarded-For": "203.0.113.9"})) == "unauthorized"
    assert [admitted(site, None, 6, source=f"127.0.0.{n}") for n in (1, 2)] == [6, 4]
    assert admitted(site, site.key(), 1) == 1


def test_gets_are_limited_per_peer_except_probes_and_approved_keys(make_site):
    site = make_site(limits={"peer_gets_per_minute": 2})
    assert [site.get("/v1/models").status_code for _ in range(3)] == [200, 200, 429]
    assert outcome(site.get("/v1/me", "dk_wrong")) == "rate_limited"
    assert site.get("/health").status_code == site.get("/ready").status_code == 200
    assert site.get("/v1/models", site.key()).status_code == 200
    assert site.get("/v1/models", source="127.0.0.2").status_code == 200


def test_the_get_limiter_rolls_and_forgets_quiet_peers(site):
    limiter = GetLimiter(1, site.clock)
    limiter.charge("a")
    site.clock.advance(59)
    with pytest.raises(Exception, match="try again in 1 s"):
        limiter.charge("a")
    site.clock.advance(1)
    limiter.charge("b")
    assert list(limiter._expiries) == ["b"]


def test_a_locked_database_gives_503_and_never_a_free_call(make_site):
    site = make_site(limits={"store_wait_ms": 30})
    key = site.key()
    with closing(sqlite3.connect(site.database, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        for reply in (site.predict(key), site.get("/ready"), apply(site)):
            assert (reply.status_code, outcome(reply)) == (503, "unavailable")
    assert admitted(site, key, 11) == 10


def test_a_read_only_database_gives_503(site):
    key = site.key()
    site.service.database.close()
    with site.database.open("r+b") as file:
        file.seek(18)  # unlike chmod, an unknown write version makes it read-only for root too
        file.write(b"\x03")
    assert site.predict(key).status_code == site.get("/ready").status_code == 503
