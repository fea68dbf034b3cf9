import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from doorkeep.models.tabular.checkpoint import save_model
from doorkeep.models.tabular.importing import from_sklearn
from tests.client import houses
from tests.models.tabular.fitting import IRIS_CHECKPOINT, TARGETS, fit
from tests.models.text.tiny import write_keyword_model
from tests.support.server import Server
from tests.upstream import playing

AWKWARD_LABELS = ["-1", '=HYPERLINK("x")', "two,\nlines;=1+1"]


@pytest.fixture(autouse=True)
def no_key_from_outside(monkeypatch):
    monkeypatch.delenv("DOORKEEP_KEY", raising=False)


@pytest.fixture(scope="package")
def provider():
    with playing() as upstream:
        yield upstream


@pytest.fixture(scope="package")
def service(tmp_path_factory, provider):
    """One real server with a route of each kind."""
    folder = tmp_path_factory.mktemp("service")
    unnamed = from_sklearn(fit(LogisticRegression(), targets=np.array(AWKWARD_LABELS)[TARGETS]))
    save_model(unnamed, folder / "unnamed")
    for name, model in houses.models().items():
        save_model(from_sklearn(model), folder / name)
    words = str(write_keyword_model(folder / "words"))
    server = Server(folder)
    server.configure(
        {
            "limits": {"body_bytes": 1024},
            "classifier": [
                {"path": "/iris", "checkpoint": str(IRIS_CHECKPOINT), "max_rows": 10},
                {"path": "/unnamed", "checkpoint": "unnamed"},
                {"path": "/strict", "checkpoint": "strict"},
            ],
            "regressor": [{"path": "/price", "checkpoint": "price", "max_rows": 2}],
            "text": [
                {"path": "/words", "model": words},
                {"path": "/aimed", "model": words, "target_template": "{target}: ", "lazy": True},
            ],
            "llm": [
                {"path": "/generate", "provider": "ollama", "model": "m", "base_url": provider.url}
            ],
        }
    )
    try:
        yield server.start()
    finally:
        server.kill()
