"""`location` is an empty store of each kind, so a test that uses it runs on both."""

from contextlib import closing

import pytest

from tests.access.harness import Harness
from tests.support import postgres
from tests.support.selection import skip_unless_all


@pytest.fixture(scope="session")
def cluster():
    skip_unless_all("PostgreSQL")
    if postgres.find_binaries() is None:
        pytest.skip(postgres.MISSING)
    with postgres.running_cluster() as running:
        yield running


@pytest.fixture(scope="session")
def reused_database(cluster):
    """It sorts as people do, unlike SQLite, which the schema has to make up for."""
    return cluster.new_database("TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'da-u-kn'")


@pytest.fixture
def postgres_url(cluster, reused_database):
    yield reused_database
    cluster.administer("DROP SCHEMA IF EXISTS doorkeep CASCADE", reused_database.rpartition("/")[2])


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    if request.param == "postgres":
        return request.getfixturevalue("postgres_url")
    return str(tmp_path / "store" / "access.sqlite3")


@pytest.fixture
def harness(location, tmp_path):
    with closing(Harness(tmp_path / "instance", location)) as opened:
        yield opened


@pytest.fixture
def sqlite_harness(tmp_path):
    """For what does not depend on the kind of store."""
    with closing(Harness(tmp_path / "instance", "access.sqlite3")) as opened:
        yield opened
