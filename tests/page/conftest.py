import pytest

from tests.page.browser import DESKTOP, Tab, chromium, require_chromium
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
def visit(browser, make_server):
    """Opens pages. The test fails if any of them logged an error or called another site.

    It asks for `make_server` so that the pages are closed before their servers are killed.
    """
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
    tab = Tab(browser, lab.url)
    tab.find("h1").wait_for()
    tab.page.clock.install()
    return tab


@pytest.fixture(scope="package")
def call(_kept_tab):
    """Calls a function that one of the page's modules exports."""
    return _kept_tab.call


@pytest.fixture
def key(lab):
    return lab.key(*UNLIMITED)


@pytest.fixture
def stranger(_kept_tab, provider):
    """The lab's page, freshly loaded, on a clock that `wait` can move."""
    _kept_tab.load()
    yield _kept_tab
    _kept_tab.page.unroute_all(behavior="ignoreErrors")
    _kept_tab.page.set_viewport_size(DESKTOP)
    assert _kept_tab.faults == []


@pytest.fixture
def tab(stranger, key):
    """The same, with an approved key pasted into it."""
    return stranger.use_key(key)
