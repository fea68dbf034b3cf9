import msgspec
import pytest

from doorkeep.models.text.classifier import Query, TextClassifier
from doorkeep.models.text.settings import TextRoute
from doorkeep.scheduling.batching import batcher
from doorkeep.scheduling.fair_queue import FairQueue, QueueLimits

QUEUE = FairQueue()
QUEUE.set_limits(QueueLimits(max_waiting=100, wait_seconds=120))


class Model(TextClassifier):
    def read(self, text, **options):
        return batcher("text").run(self.work(Query(text, **options)), QUEUE, "key", seconds=120)

    def scores(self, text, **options):
        return [list(window.scores.values()) for window in self.read(text, **options).windows]


@pytest.fixture
def describe(tmp_path):
    def describe(model, online=True, **settings):
        table = {"path": "/v1/emotions", "model": str(model)} | settings
        return Model(msgspec.convert(table, TextRoute), tmp_path, online=online)

    return describe


@pytest.fixture
def load(describe, tmp_path):
    def load(model, **settings):
        classifier = describe(model, **settings)
        classifier.load(tmp_path / "cache", threads=1)
        return classifier

    return load
