"""What `huggingface_hub.InferenceClient` sends when its `model` is a route's URL."""

from typing import Annotated, Any, Literal

import msgspec
import numpy as np
import orjson
from msgspec import Meta, Struct

from doorkeep.errors import RequestError
from doorkeep.models.embedding.base import EmbeddingModel
from doorkeep.models.embedding.exchange import Embedded, ToEmbed
from doorkeep.models.embedding.layers import normalize
from doorkeep.models.text.classifier import Queries, Query
from doorkeep.models.text.model import TextModel
from doorkeep.models.text.scoring import ScoreFunction
from doorkeep.replies import TextScores
from doorkeep.webapp.formats.other_bodies import OtherBody


class ClassificationParameters(Struct, forbid_unknown_fields=True):
    top_k: Annotated[int, Meta(ge=1)] | None = None
    function_to_apply: ScoreFunction | None = None


class LabelScore(Struct):
    label: str
    score: float


class TextClassificationBody(OtherBody):
    field = "inputs"
    reply_type = list[list[LabelScore]]
    description = "`inputs` is Hugging Face's text classification: each text's labels, best first."
    model: TextModel

    def request_type(self) -> Any:
        model = self.model
        if model.settings.target_template:  # Its client has no way to name a target.
            return None
        own, batch = model.signature.request, model.signature.batch_request
        fields: list[Any] = [
            ("inputs", _field_type(own, "text") | _field_type(batch, "texts")),
            ("parameters", ClassificationParameters | None, None),
        ]
        return _request_type(model.schema_name("ClassificationRequest"), fields)

    def decode(self, body: Any) -> Queries:
        function = body.parameters.function_to_apply if body.parameters else None
        return Queries("inputs", [Query(text, function=function) for text in _texts(body)])

    def encode(self, body: Any, output: list[TextScores]) -> list[list[LabelScore]]:
        parameters = body.parameters or ClassificationParameters()
        assert self.model.pipeline
        function = parameters.function_to_apply or self.model.pipeline.card.scorer.activation
        return [_ranked(scores, function)[: parameters.top_k] for scores in output]


class FeatureExtractionBody(OtherBody):
    field = "inputs"
    reply_type = list[list[float]]
    description = "`inputs` is Hugging Face's feature extraction, which gives the bare vectors."
    model: EmbeddingModel

    def request_type(self) -> Any:
        own = self.model.signature.request
        fields: list[Any] = [
            ("inputs", _field_type(own, "input")),
            ("prompt_name", _field_type(own, "input_type"), None),
            ("dimensions", _field_type(own, "dimensions"), None),
            ("normalize", bool | None, None),
            ("truncate", bool | None, None),
            ("truncation_direction", Literal["right", "Right"] | None, None),
            ("encoding_format", Literal["float"] | None, None),
        ]
        return _request_type(self.model.schema_name("ExtractionRequest"), fields)

    def decode(self, body: Any) -> ToEmbed:
        facts = self.model.signature.facts
        if body.normalize is False and facts.is_normalized:
            message = "normalize must not be false, since this model always normalizes"
            raise RequestError("invalid_input", message)
        return ToEmbed(
            _texts(body),
            facts.prompts.for_type(body.prompt_name, "prompt_name"),
            self.model.shortened_to(body.dimensions),
            # This reply has no place to say that a text was cut, so its caller must ask for that.
            may_truncate=bool(body.truncate),
            field=self.field,
        )

    def encode(self, body: Any, output: Embedded) -> msgspec.Raw:
        vectors = normalize(output.vectors) if body.normalize else output.vectors
        rows = np.ascontiguousarray(vectors, np.float32)
        return msgspec.Raw(orjson.dumps(rows, option=orjson.OPT_SERIALIZE_NUMPY))


def _field_type(struct: Any, name: str) -> Any:
    return next(field.type for field in msgspec.structs.fields(struct) if field.name == name)


def _request_type(name: str, fields: list[Any]) -> Any:
    return msgspec.defstruct(name, fields, forbid_unknown_fields=True)


def _texts(body: Any) -> list[str]:
    return [body.inputs] if isinstance(body.inputs, str) else body.inputs


def _ranked(scores: TextScores, function: ScoreFunction) -> list[LabelScore]:
    """Of a long text: a label of its own applies if it does anywhere, and rivals are averaged."""
    summary = scores.summary.max if function == "sigmoid" else scores.summary.mean
    return [LabelScore(*pair) for pair in sorted(summary.items(), key=lambda pair: -pair[1])]
