"""Fixtures for a whole service. Their keyword arguments are the tables of doorkeep.toml."""

import itertools

import pytest

from tests.support.instance import Instance
from tests.support.server import Server
from tests.support.site import Site


@pytest.fixture(scope="session")
def iris_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("iris") / "iris.safetensors"
    trained = Instance(path.parent).run("train", "iris", "--hidden", "8", "--out", path)
    assert trained.exit_code == 0, trained.output
    return path


@pytest.fixture
def prepare(request, tmp_path):
    """Makes instance folders. One that names no route serves Iris at /predict."""
    numbers = itertools.count()

    def prepare(kind, settings):
        if settings.keys() <= {"title", "server", "access", "limits"}:
            iris = str(request.getfixturevalue("iris_file"))
            settings = {**settings, "classifier": [{"path": "/predict", "checkpoint": iris}]}
        instance = kind(tmp_path / f"instance{next(numbers)}")
        instance.settings = settings
        instance.configure(settings)
        return instance

    return prepare


@pytest.fixture
def make_instance(prepare):
    return lambda **settings: prepare(Instance, settings)


@pytest.fixture
def make_site(prepare, request):
    def make_site(**settings):
        site = prepare(Site, settings).start()
        request.addfinalizer(site.service.close)
        return site

    return make_site


@pytest.fixture
def site(make_site):
    return make_site()


@pytest.fixture
def make_server(prepare, request):
    """Configured, but not yet started."""

    def make_server(**settings):
        server = prepare(Server, settings)
        request.addfinalizer(server.kill)
        return server

    return make_server


@pytest.fixture
def server(make_server):
    return make_server().start()


@pytest.fixture
def keys_known_at_once(monkeypatch):
    """Spares the wait after each new key, which matters only at an address that is refused."""
    monkeypatch.setattr("doorkeep.access.keys.known_keys.MAX_AGE_SECONDS", 0)
