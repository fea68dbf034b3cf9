import pytest

from doorkeep.models.tabular.checkpoint import save_model
from doorkeep.models.tabular.importing import from_sklearn
from tests.support.instance import UNLIMITED
from tests.support.site import Site
from tests.webapp.oip.tables import ORIGINALS


@pytest.fixture(scope="package")
def routes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("oip")
    tables = {"classifier": [], "regressor": []}
    for name, original in ORIGINALS.items():
        save_model(model := from_sklearn(original), folder / name)
        tables[model.info.task].append({"path": f"/{name}", "checkpoint": str(folder / name)})
    return tables


@pytest.fixture(scope="package")
def shared_site(routes, tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("oip-site") / "instance")
    site.configure({**routes, "server": {"request_log": False}})
    yield site.start()
    site.service.close()


@pytest.fixture(scope="package")
def infer(shared_site):
    key = shared_site.key(*UNLIMITED)
    return lambda name, **options: shared_site.post(f"/v2/models/{name}/infer", key, **options)
