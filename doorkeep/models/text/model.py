"""A text classifier behind a route."""

from typing import Any

import msgspec

from doorkeep.models.contract import Call
from doorkeep.models.encoder.model import EncoderModel
from doorkeep.models.encoder.text_batch import tokenize_in_turns
from doorkeep.models.text.classifier import Documents, Queries, Query, TextClassifier
from doorkeep.models.text.loading import check_loadable
from doorkeep.models.text.settings import TextRoute
from doorkeep.models.text.signature import TextSignature, text_signature
from doorkeep.replies import TextScores
from doorkeep.scheduling.batching import Work

Output = TextScores | list[TextScores]


class TextModel(EncoderModel[TextRoute, TextClassifier, Query | Queries, Output]):
    signature: TextSignature

    def read_pipeline(self, *, online: bool) -> TextClassifier:
        return TextClassifier(self.settings, self.home, online=online)

    def describe(self) -> TextSignature:
        return text_signature(self.settings, self.pipeline, self.schema_name, self.config.limits)

    def check(self) -> None:
        check_loadable(self.settings, self.pipeline.card if self.pipeline else None)

    def from_request(self, body: Any) -> Query:
        return Query(**msgspec.structs.asdict(body))

    def run(self, inputs: Query | Queries, call: Call) -> Output:
        with self.turns(call) as (classifier, run_in_turn):
            work: Work[list[int], Any]
            if isinstance(inputs, Query):
                work = classifier.work(inputs)
            else:
                work = Documents(classifier, inputs)
                sizes = [len(query.text) for query in inputs.each]
                tokenize_in_turns(work.split_one, sizes, run_in_turn)
            output: Output = run_in_turn(work)
            return output
