import pytest

from tests.page.browser import Tab, chromium, require_chromium
from tests.page.lab import answer, lab_settings
from tests.support.instance import UNLIMITED
from tests.support.server import Server
from tests.upstream import playing


# Not for the whole session: Playwright keeps an event loop running in this thread.
@pytest.fixture(scope="package")
def browser():
    require_chromium()
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Opens pages. The test fails if any of them logged an error or called another site."""
    tabs = []

    def visit(base, *arguments, **options):
        tabs.append(Tab(browser, base, *arguments, **options))
        return tabs[-1]

    yield visit
    for tab in tabs:
        tab.context.close()
    assert [fault for tab in tabs for fault in tab.faults] == []


@pytest.fixture(scope="package")
def _provider():
    with playing() as server:
        yield server


@pytest.fixture
def provider(_provider):
    _provider.reset()
    _provider.script = answer
    yield _provider
    _provider.let_go.set()


@pytest.fixture(scope="package")
def lab(browser, tmp_path_factory, iris_file, _provider):
    folder = tmp_path_factory.mktemp("lab")
    server = Server(folder / "instance")
    server.configure(lab_settings(folder, iris_file, _provider))
    try:
        yield server.start()
    finally:
        server.kill()


@pytest.fixture(scope="package")
def _kept_tab(browser, lab):
    """Opening a window costs more than most tests do."""
    return Tab(browser, lab.url)


@pytest.fixture(scope="package")
def call(_kept_tab):
    """Calls a function that one of the page's modules exports."""
    return _kept_tab.call


@pytest.fixture
def key(lab):
    return lab.key(*UNLIMITED)


@pytest.fixture
def tab(_kept_tab, key, provider):
    """The lab's page, freshly loaded, with an approved key pasted into it."""
    _kept_tab.load()
    yield _kept_tab.use_key(key)
    assert _kept_tab.faults == []
