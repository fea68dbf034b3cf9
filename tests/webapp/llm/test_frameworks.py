import json
from collections import Counter
from pathlib import Path

import pytest

from tests.models.llm.samples import PROVIDERS
from tests.support.frameworks import needs_frameworks, run_frameworks
from tests.support.instance import UNLIMITED
from tests.support.manual import examples
from tests.webapp.llm import forecaster

RUNS = {"openai_agents": 2, "pydantic_agents": 6, "langchain": 6}

pytestmark = needs_frameworks


@pytest.fixture
def run(make_server, upstream):
    """Runs the frameworks' Python against a service, and gives what it printed."""
    upstream.script = forecaster.script
    routes = forecaster.routes(upstream.url)
    server = make_server(llm=[*routes, {**routes[0], "path": "/local"}]).start()
    key = server.key(*UNLIMITED)
    env = {
        **{"OPENAI_BASE_URL": f"{server.url}/v1", "OPENAI_API_KEY": key},
        **{"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_API_KEY": key},
    }
    return lambda *arguments: run_frameworks(*arguments, env=env)


def test_agent_frameworks_finish_a_tool_loop_with_structured_output(run, upstream):
    printed = run(Path(__file__).with_name("frameworks.py"), *PROVIDERS)
    endings = [json.loads(line) for line in printed.splitlines()]
    assert all(report == forecaster.REPORT for *_, report in endings)
    assert Counter(name for name, *_ in endings) == {n: len(PROVIDERS) * RUNS[n] for n in RUNS}
    # All but LangChain's two plain calls for structured output came back with both results.
    looped = [call for call in upstream.received if b"Rain in Oslo" in call.body]
    assert len(looped) == len(endings) - 2 * len(PROVIDERS)
    # A framework that does not recognise reasoning sends it back as text in these tags.
    assert not any(b"<think" in call.body for call in upstream.received)


def test_the_manuals_recipes_run(run):
    printed = run("-c", "\n".join(examples("docs/llm-clients.md", "python")))
    assert (printed.count(forecaster.ANSWER), printed.count("summary='Rain' cities=2")) == (2, 4)
