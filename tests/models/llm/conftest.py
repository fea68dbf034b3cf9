import pytest

from tests.upstream import playing


@pytest.fixture
def upstream():
    with playing() as server:
        yield server
