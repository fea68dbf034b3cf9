from decimal import Decimal

import numpy as np
import pytest
import requests

from doorkeep.client import (
    BudgetExceeded,
    Client,
    ConnectionFailed,
    Forbidden,
    InvalidRequest,
    KeyPending,
    NotFound,
    QuotaExceeded,
    RateLimited,
    ServerError,
    Unauthorized,
)
from tests.support.instance import ROW, UNLIMITED


@pytest.fixture
def client(service):
    with Client(service.url + "/", service.key(*UNLIMITED)) as client:
        yield client


def test_a_client_adds_up_what_it_spent_and_is_told_when_the_budget_is_gone(make_server, iris_file):
    route = {"path": "/predict", "checkpoint": str(iris_file), "price": {"request": 0.1}}
    server = make_server(classifier=[route]).start()
    with Client(server.url, server.key("--budget", "0.35", "--per", "total")) as client:
        assert client.model("/predict").price == {"request": Decimal("0.1")}
        for _ in range(3):
            client.predict("/predict", [[1, 2, 3, 4]])
        with pytest.raises(BudgetExceeded) as refusal:
            client.predict("/predict", [[1, 2, 3, 4]])
    assert refusal.value.retry_after is None
    assert (client.spent, client.budget_remaining) == (Decimal("0.3"), Decimal("0.05"))


def test_a_key_lives_from_application_to_revocation(service):
    client = Client(service.url)
    with pytest.raises(Unauthorized):
        client.predict("/iris", [ROW])
    application = client.apply("Field notes", "team@example.com", "Flowers")
    assert application.api_key not in repr([application, client])
    assert client.me()["status"] == "pending"
    with pytest.raises(KeyPending):
        client.predict("/iris", [ROW])

    service.owner("approve", application.request_id)
    assert client.rotate_key() != application.api_key
    assert client.predict("/iris", [ROW]).labels == ["virginica"]
    client.revoke_key()
    with pytest.raises(Forbidden) as raised:
        client.predict("/iris", [ROW])
    assert (raised.value.status, raised.value.code) == (403, "key_revoked")
    assert raised.value.request_id


def test_applying_again_after_a_lost_reply_leaves_one_application(service, monkeypatch):
    client, send = Client(service.url), requests.Session.request

    def lose_the_reply(*arguments, **options):
        send(*arguments, **options)
        raise requests.ConnectionError

    with monkeypatch.context() as patch:
        patch.setattr(requests.Session, "request", lose_the_reply)
        with pytest.raises(ConnectionFailed):
            client.apply("Tried twice", "team@example.com")
    application = client.apply("Tried twice", "team@example.com")
    listed = [line for line in service.owner("list", "--csv").splitlines() if "twice" in line]
    assert [line.split(",")[0] for line in listed] == [application.request_id]
    assert client.me()["request_id"] == application.request_id


def test_usage_gives_the_keys_days(client):
    assert client.usage().days == []
    client.predict("/iris", [ROW])
    assert [(day.route, day.requests, day.cost) for day in client.usage().days] == [("iris", 1, 0)]


def test_rows_may_be_lists_dicts_or_arrays(client):
    model = client.model("/iris")
    reply = client.predict("/iris", [ROW])
    assert (reply.predictions, reply.fingerprint) == ([2], model.fingerprint)
    assert client.predict("/iris", np.array([ROW])) == reply
    assert client.predict("/iris", [dict(zip(model.features, np.array(ROW), strict=True))]) == reply


def test_the_key_comes_from_the_environment(service, monkeypatch):
    monkeypatch.setenv("DOORKEEP_KEY", service.key() + "\n")
    assert Client(service.url).me()["status"] == "approved"


def test_a_bad_row_and_a_wrong_path_have_their_own_errors(client):
    with pytest.raises(InvalidRequest, match=r"inputs\[0\]\[1\]"):
        client.predict("/iris", [[1, float("nan"), 3, 4]])
    with pytest.raises(NotFound):
        client.predict("/irises", [ROW])
    with pytest.raises(NotFound, match="the routes are /iris, /unnamed"):
        client.model("/irises")


def test_a_route_outside_the_keys_scope_is_forbidden_rather_than_missing(service):
    client = Client(service.url, service.key("--route", "unnamed"))
    assert [model.path for model in client.models()] == ["/unnamed"]
    with pytest.raises(Forbidden, match="route_not_allowed"):
        client.predict("/iris", [ROW, ROW])


@pytest.mark.parametrize(("limit", "error"), [("--rpm", RateLimited), ("--daily", QuotaExceeded)])
def test_a_spent_quota_says_when_to_come_back(service, limit, error):
    client = Client(service.url, service.key(limit, 1), max_wait=0)
    client.predict("/iris", [ROW])
    with pytest.raises(RateLimited) as raised:
        client.predict("/iris", [ROW])
    assert raised.type is error
    assert raised.value.retry_after >= 1


def test_text_is_scored(client):
    reply = client.text("/words", "thanks my friend", mode="chunks", window_size=16)
    assert (reply.labels, reply.mode, reply.window_size) == (["gratitude"], "chunks", 16)
    assert reply.windows[0].text == "thanks my friend"
    assert reply.summary.max["gratitude"] > 0.9


def test_text_is_generated_and_a_failure_is_not_tried_again(client, provider):
    provider.reset()
    provider.replies({"message": {"content": "Hello"}, "done": True, "done_reason": "stop"})
    reply = client.generate("/generate", "Greet me", max_tokens=9)
    assert (reply.text, reply.finish_reason, reply.output_tokens) == ("Hello", "stop", None)
    assert provider.received[0].json["options"] == {"num_predict": 9}

    provider.replies({}, 500)
    with pytest.raises(ServerError, match="upstream_error"):
        client.generate("/generate", "Again")
    assert len(provider.received) == 2
