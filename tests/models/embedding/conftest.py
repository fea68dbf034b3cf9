import msgspec
import numpy as np
import pytest

from doorkeep.config.loading import make_config
from doorkeep.cost import FREE
from doorkeep.models.contract import Call
from doorkeep.models.embedding.model import embedding_model
from doorkeep.models.rerank.model import RerankerModel
from tests.models.text.conftest import QUEUE


class UnlimitedCall(Call):
    def __init__(self):
        super().__init__("id", "key", FREE, QUEUE, warn=None)

    def reserve(self, cost):
        pass


class Route:
    """A model without the service around it."""

    def __init__(self, model):
        self.model = model
        model.update_signature()

    def load(self):
        self.model.load()
        return self

    @property
    def listing(self):
        return self.model.signature.listing

    def run(self, **body):
        inputs = self.model.from_request(msgspec.convert(body, self.model.signature.request))
        return self.model.run(inputs, UnlimitedCall())

    def vectors(self, texts, **options):
        return self.run(input=texts, **options).vectors

    def scores(self, query, documents):
        results = self.run(query=query, documents=documents).results
        return np.array([each.relevance_score for each in sorted(results, key=lambda r: r.index)])


def _describing(kind, make_model, home):
    def describe(model, **settings):
        table = {"path": "/route", "model": str(model), "threads": 1, **settings}
        config = make_config({kind: [table]}, home, "the test")
        return Route(make_model(config.routes[0], config))

    return describe


@pytest.fixture
def embedder(tmp_path):
    return _describing("embedding", embedding_model, tmp_path)


@pytest.fixture
def reranker(tmp_path):
    return _describing("reranker", RerankerModel, tmp_path)
