"""POST /v2/models/NAME/infer, for every table route."""

import codecs
import re
from collections.abc import Sequence
from typing import NamedTuple
from wsgiref.types import WSGIApplication

import msgspec

from doorkeep.errors import RequestError
from doorkeep.models.tabular.model import Output, TabularModel
from doorkeep.webapp.bodies import decode_json, read_bytes, with_null_for_nan
from doorkeep.webapp.endpoint import Operation
from doorkeep.webapp.formats.adapter import Adapter, Decoded
from doorkeep.webapp.formats.oip.errors import OIP, no_such_model
from doorkeep.webapp.formats.oip.inputs import Inputs
from doorkeep.webapp.formats.oip.messages import InferenceReply, InferenceRequest, ReplyParameters
from doorkeep.webapp.formats.oip.outputs import Outputs
from doorkeep.webapp.request_state import RequestState
from doorkeep.webapp.responses import bytes_reply, json_reply

JSON_LENGTH = "Inference-Header-Content-Length"
_BINARY = "application/octet-stream"
_DIGITS = re.compile(r"[0-9]{1,10}")
_DECODER = msgspec.json.Decoder(InferenceRequest)


class Table(NamedTuple):
    model: TabularModel
    inputs: Inputs
    outputs: Outputs


class _Asked(NamedTuple):
    table: Table
    id: str
    # By name, whether it goes in binary.
    outputs: dict[str, bool]


class InferAdapter(Adapter):
    format = OIP

    def __init__(self, models: Sequence[TabularModel]) -> None:
        super().__init__(models)
        tables = [Table(each, Inputs(each.arrays), Outputs(each.arrays.info)) for each in models]
        # By what stands for the model in a path.
        self.tables = {table.model.name: table for table in tables}
        for table in tables:
            model = table.model
            self.tables.setdefault(f"{model.name}/versions/{model.signature.fingerprint}", table)

    def decode(self, request: RequestState) -> Decoded:
        if (table := self.tables.get(request.path_parameter)) is None:
            raise no_such_model()
        # tritonclient names no Content-Type, so none is required.
        data = read_bytes(request)
        length = _json_length(request, len(data))
        head = with_null_for_nan(data[:length].removeprefix(codecs.BOM_UTF8))
        body = decode_json(request, head, _DECODER, free_form=True)
        request.body = _Asked(table, body.id or request.id, table.outputs.chosen(body))
        return Decoded(table.inputs.read(body, memoryview(data)[length:]))

    def encode(self, request: RequestState, output: Output) -> tuple[InferenceReply, bytes]:
        """The JSON, and the binary data that follows it."""
        asked: _Asked = request.body
        model, (answer, cells) = asked.table.model, output
        reply = InferenceReply(model.name, str(model.signature.fingerprint), asked.id, [])
        binary = []
        for name, is_binary in asked.outputs.items():
            tensor, data = asked.table.outputs.write(name, answer, is_binary)
            reply.outputs.append(tensor)
            binary.append(data)
        if cells:
            reply.parameters = ReplyParameters(msgspec.json.encode(model.unseen(cells)).decode())
        return reply, b"".join(binary)

    def reply(self, request: RequestState, output: Output) -> WSGIApplication:
        reply, binary = self.encode(request, output)
        if not binary:
            return json_reply(reply)
        head = msgspec.json.encode(reply)
        return bytes_reply(head + binary, _BINARY, headers={JSON_LENGTH: str(len(head))})

    def describe(self) -> Operation:
        model, inputs, _ = next(iter(self.tables.values()))
        return Operation(
            summary="Call a table model with the Open Inference Protocol",
            description=(
                "Under the same keys and quotas as each model's own path. Send one tensor of "
                "shape [rows, columns], or one for each column under its name. "
                "/v1/models has each model's `limits`."
            ),
            request=InferenceRequest,
            request_headers={JSON_LENGTH: "The JSON's length, if binary tensors follow it."},
            path_example=model.name,
            example={"inputs": inputs.example(model.signature.example["inputs"][0])},
            reply=InferenceReply,
            other_media={_BINARY: "If binary outputs were asked for: the JSON, and then those."},
            reply_headers={JSON_LENGTH: "The JSON's length, if binary tensors follow it."},
            errors=("not_found",),
        )


def _json_length(request: RequestState, body_length: int) -> int:
    stated = request.environ.get("HTTP_INFERENCE_HEADER_CONTENT_LENGTH")
    if stated is None:
        return body_length
    if not (_DIGITS.fullmatch(stated) and 0 < int(stated) <= body_length):
        message = f"{JSON_LENGTH} must be the length of the JSON with which the body begins"
        raise RequestError("invalid_request", message)
    return int(stated)
