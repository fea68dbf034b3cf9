"""A class on real servers: the guide's commands, a race for places, and a crash."""

import csv
import json
import re
import shlex
import tomllib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import date
from decimal import Decimal
from http.client import HTTPConnection

import pytest

from doorkeep.client import Client, Forbidden
from tests.access.harness import at_once
from tests.access.test_report import Report
from tests.models.llm import samples
from tests.support.instance import FORM
from tests.support.manual import examples
from tests.support.server import eventually, open_connections
from tests.upstream import playing

GUIDE = "docs/courses.md"
PROMPT = {"prompt": "What is a lintel?"}
# Of the provider's 11 input and 7 output tokens, at the guide's prices.
COST_OF_A_CALL = Decimal("0.0000156")


@pytest.fixture
def provider():
    with playing() as upstream:
        upstream.replies(samples.whole("openai"))
        yield upstream


def guides_settings(provider):
    (settings,) = map(tomllib.loads, examples(GUIDE, "toml"))
    settings["llm"][0]["base_url"] = provider.url
    return settings


def run_block(server, block, ids=None):
    """What the commands print. Each `ID` is the next of `ids`."""
    printed = ""
    for line in block.replace("\\\n", "").replace("2030", str(date.today().year + 1)).splitlines():
        command, _, file = line.partition(" > ")
        words = [next(ids) if word == "ID" else word for word in shlex.split(command, True)[1:]]
        if words == ["serve"]:
            server.start()
            continue
        result = server.run(*words, input="sk-provider")
        assert result.exit_code == 0, f"{line}\n{result.output}"
        printed += result.stdout
        if file:
            (server.folder / file).write_text(result.stdout)
    return printed


def test_the_guide_takes_sixty_people_at_one_address_through_a_term(
    make_server, provider, monkeypatch
):
    server = make_server(**guides_settings(provider))
    monkeypatch.chdir(server.folder)
    set_up, issue, invite, close, look, change, end = examples(GUIDE, "sh")
    run_block(server, set_up)
    (server.folder / "roster.csv").write_text(*examples(GUIDE, "csv"))
    run_block(server, issue)
    code = run_block(server, invite).split()[-1]

    def join(number):
        with Client(server.url, "", max_wait=0) as client:
            assert server.get("/docs").ok
            with pytest.raises(Forbidden, match="invite_invalid"):
                client.apply("Project", f"student{number}@example.edu", invite=code[:-1])
            return client.apply("Project", f"student{number}@example.edu", invite=code.lower())

    with ExitStack() as browsers:  # each keeps six connections open after loading the page
        for _ in range(60 * 6):
            connection = browsers.enter_context(closing(HTTPConnection("127.0.0.1", server.port)))
            connection.request("GET", "/health")
            assert connection.getresponse().read()
    eventually(lambda: not open_connections(server))
    joined = at_once(60, join)
    rostered = list(csv.DictReader((server.folder / "keys.csv").read_text().splitlines()))
    keys = [each.api_key for each in joined] + [row["api_key"] for row in rostered]
    assert all(at_once(62, lambda n: server.post("/assistant", keys[n], json=PROMPT).ok))
    assert "5 of 65 places left" in server.owner("group", "show", "cs101")
    assert "Student A" in run_block(server, close)
    late = server.post("/v1/access-requests", json={**FORM, "invite": code}, source="127.0.0.2")
    assert late.json()["error"]["code"] == "invite_expired"
    assert re.search(rf"Total +62 .*{62 * COST_OF_A_CALL}", run_block(server, look))
    run_block(server, change, (each.request_id for each in joined))
    assert server.get("/v1/me", keys[0]).json()["limits"].items() >= {("rpm", 40), ("budget", 10)}

    run_block(server, end)
    exported = csv.DictReader((server.folder / "cs101.csv").read_text().splitlines())
    assert sum(Decimal(row["cost"]) for row in exported) == 62 * COST_OF_A_CALL
    assert server.post("/assistant", keys[-1], json=PROMPT, source="127.0.0.2").status_code == 403
    assert not re.search(r"Student A|\ba@example|student1@", server.owner("list", "--json"))
    assert Report(server, "--group", "cs101").totals["cost"] == 62 * COST_OF_A_CALL


def test_two_workers_fill_exactly_a_codes_places_and_the_report_equals_the_ledger_after_kill_9(
    make_server, location, provider
):
    settings = guides_settings(provider)
    settings["llm"][0]["concurrency"] = 32
    del settings["llm"][0]["api_key"]
    settings.update(access={"database": location}, limits={"store_wait_ms": 60_000})
    server = make_server(**settings, server={"workers": 2})
    server.owner("group", "set", "cs101", "--shared-budget", "9", "--per", "total")
    code = json.loads(server.owner("group", "invite", "cs101", "--uses", "20", "--json"))["invite"]
    server.start()
    form = {**FORM, "invite": code}
    replies = at_once(25, lambda _: server.post("/v1/access-requests", json=form))
    assert Counter(reply.status_code for reply in replies) == {201: 20, 403: 5}
    keys = [reply.json()["api_key"] for reply in replies if reply.ok]
    assert all(at_once(20, lambda n: server.post("/assistant", keys[n], json=PROMPT).ok))

    provider.reset()
    provider.script = lambda exchange: exchange.hold()
    with ThreadPoolExecutor(3) as threads:
        for key in keys[:3]:
            threads.submit(server.post, "/assistant", key, json=PROMPT)
        provider.await_calls(3)
        server.kill()

    totals = Report(server).totals
    (shared,) = json.loads(server.owner("group", "show", "cs101", "--json"))["shared"]
    assert totals["cost"] == Decimal(str(shared["used"])) > 20 * COST_OF_A_CALL
    server.start()
    days = [day for key in keys for day in server.get("/v1/me/usage", key).json()["days"]]
    assert totals == {name: sum(Decimal(str(day[name])) for day in days) for name in totals}
    assert totals["requests"] == 23
    assert sum(day["tokens"] - day["estimated_tokens"] for day in days) == 20 * 18
