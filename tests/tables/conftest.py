import pytest

from doorkeep.tables import Table, TableOptions


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "data.csv"

    def table(content, expected=(), **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return Table(path, TableOptions(**options), expected)

    return table
