import pytest

from tests.models.llm import samples
from tests.models.llm.calling import API_KEY
from tests.upstream import playing
from tests.webapp.llm.calls import route


@pytest.fixture
def upstream():
    with playing() as server:
        server.replies(samples.whole("openai"))
        yield server


@pytest.fixture
def llm_site(make_site, upstream, monkeypatch, keys_known_at_once):
    """Makes a site with one route, /generate, in front of `upstream`."""
    monkeypatch.setenv("PROVIDER_KEY", API_KEY)

    def llm_site(**settings):
        return make_site(llm=[route(upstream.url, api_key="env:PROVIDER_KEY", **settings)])

    return llm_site
