"""A text classifier behind a route."""

from typing import Any

import msgspec

from doorkeep.models.contract import Call, Signature
from doorkeep.models.encoder.model import EncoderModel
from doorkeep.models.text.classifier import Query, TextClassifier
from doorkeep.models.text.loading import check_loadable
from doorkeep.models.text.settings import TextRoute
from doorkeep.models.text.signature import text_signature
from doorkeep.replies import TextScores


class TextModel(EncoderModel[TextRoute, TextClassifier, Query, TextScores]):
    def read_pipeline(self, *, online: bool) -> TextClassifier:
        return TextClassifier(self.settings, self.home, online=online)

    def describe(self) -> Signature:
        request_name = self.schema_name("Request")
        return text_signature(self.settings, self.pipeline, request_name, self.config.limits)

    def check(self) -> None:
        check_loadable(self.settings, self.pipeline.card if self.pipeline else None)

    def from_request(self, body: Any) -> Query:
        return Query(**msgspec.structs.asdict(body))

    def run(self, query: Query, call: Call) -> TextScores:
        return self.run_in_turn(lambda classifier: classifier.work(query), call)
