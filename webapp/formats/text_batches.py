"""`{"texts": [...]}` at a text route's own path."""

from typing import Any

from doorkeep.errors import RequestError
from doorkeep.models.text.classifier import Queries, Query
from doorkeep.models.text.model import TextModel
from doorkeep.replies import TextResults, TextScores
from doorkeep.webapp.formats.other_bodies import OtherBody


class TextsBody(OtherBody):
    field = "texts"
    reply_type = TextResults
    description = "`texts` in place of `text` gives `results`, for one request of quota."
    model: TextModel

    def request_type(self) -> Any:
        return self.model.signature.batch_request

    def decode(self, body: Any) -> Queries:
        target = getattr(body, "target", None)
        targets = target if isinstance(target, list) else [target] * len(body.texts)
        if len(targets) != len(body.texts):
            raise RequestError("invalid_input", "target must be a string, or one for each text")
        windowing = body.mode, body.window_size, body.overlap
        pairs = zip(body.texts, targets, strict=True)
        return Queries("texts", [Query(text, *windowing, target) for text, target in pairs])

    def encode(self, body: Any, output: list[TextScores]) -> TextResults:
        return TextResults(output)
