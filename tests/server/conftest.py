import pytest

from tests.support.raw import add_tls


@pytest.fixture(params=["http", "https"])
def start(request, make_server):
    def start(**settings):
        server = make_server(**settings)
        return (add_tls(server) if request.param == "https" else server).start()

    return start
