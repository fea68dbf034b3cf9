"""A class calls at once, on two workers."""

import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from doorkeep import money
from tests.access.harness import at_once
from tests.models.llm import samples
from tests.support.server import eventually
from tests.upstream import playing
from tests.webapp.llm.calls import HI, RESERVED, USED, route

KEYS, CALLS, ADMITTED = 60, 200, 25
# A token costs a thousandth.
PRICE = {"input": 1000, "output": 1000}


def thousandths(count):
    return count * money.UNIT // 1000


def test_200_calls_from_60_keys_never_overshoot_and_the_owner_hears_once(
    harness, make_server, iris_file, keys_known_at_once
):
    budget = thousandths(ADMITTED * RESERVED + RESERVED // 2)
    harness.set_group("class", shared_budget=budget, shared_period="total")
    keys = [harness.grant(group_name="class")[1] for _ in range(KEYS)]

    def in_ledger():
        (shared,) = harness.json("group", "show", "class")["shared"]
        (reported,) = harness.json("usage", "--by", "group")
        assert reported["cost"] == shared["used"]
        return money.parse(repr(shared["used"]))

    with playing() as provider, playing() as webhook, ThreadPoolExecutor(CALLS) as threads:
        server = make_server(
            server={"workers": 2},
            access={"database": harness.location, "notify_url": "env:WEBHOOK"},
            limits={"store_wait_ms": 60_000, "timeout_ms": 60_000, "queue": 256},
            llm=[route(provider.url, price=PRICE, concurrency=256)],
            classifier=[
                {"path": "/predict", "checkpoint": str(iris_file), "price": {"request": 0.05}}
            ],
        ).start(env={"WEBHOOK": webhook.url})
        assert len(server.workers) == 2

        provider.script = lambda call: call.hold() and call.reply(samples.whole("openai"))
        calls = [
            threads.submit(server.post, "/generate", keys[number % KEYS], json=HI)
            for number in range(CALLS)
        ]
        eventually(lambda: sum(call.done() for call in calls) + len(provider.received) == CALLS)
        assert in_ledger() == thousandths(ADMITTED * RESERVED)
        provider.let_go.set()
        statuses = Counter(call.result().status_code for call in calls)
        assert statuses == {200: ADMITTED, 429: CALLS - ADMITTED}
        spent = thousandths(ADMITTED * USED)
        assert in_ledger() == spent
        assert webhook.received == []

        replies = at_once(CALLS, lambda number: server.predict(keys[number % KEYS]))
        answered = (budget - spent) // thousandths(50)
        assert Counter(each.status_code for each in replies) == {
            200: answered,
            429: CALLS - answered,
        }
        webhook.await_calls(2)
        spent += answered * thousandths(50)
        assert in_ledger() == spent

        harness.set_group("class", shared_budget=10 * budget)
        provider.reset()
        provider.script = lambda call: call.hold()
        for key in keys[:3]:
            threads.submit(server.post, "/generate", key, json=HI)
        provider.await_calls(3)
        server.kill()
    assert in_ledger() == spent + thousandths(3 * RESERVED)
    texts = [json.loads(each.body)["text"] for each in webhook.received]
    assert sorted(text.split(": ")[0].split("` ")[-1] for text in texts) == [
        "has passed 80%",
        "is spent",
    ]
