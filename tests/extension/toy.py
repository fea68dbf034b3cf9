"""A kind of model and a wire format that doorkeep does not have, each as its author would add it.

`python -m tests.extension.toy` is the `doorkeep` command with their two registry lines.
"""

from typing import Annotated

from msgspec import Meta, Struct, defstruct, json

from doorkeep import registry
from doorkeep.cli import main
from doorkeep.config.section import Route
from doorkeep.cost import Charge, Cost
from doorkeep.errors import RequestError
from doorkeep.models.contract import Model, Signature
from doorkeep.webapp.bodies import read_json
from doorkeep.webapp.endpoint import Operation, WireFormat
from doorkeep.webapp.formats.adapter import Adapter, Decoded


class EchoRoute(Route, frozen=True, kw_only=True):
    max_times: Annotated[int, Meta(ge=1, le=9)] = 3


class Echoed(Struct):
    words: list[str]


class Listing(Struct):
    max_times: int


class EchoModel(Model):
    """Repeats a word, for a token each time. The word "once" is never repeated."""

    is_metered = True
    slots = 1

    def describe(self):
        times = Annotated[int, Meta(ge=1, le=self.settings.max_times)]
        return Signature(
            summary="Repeat a word",
            request=defstruct(self.schema_name("Request"), [("word", str), ("times", times)]),
            reply=Echoed,
            example={"word": "hello", "times": 2},
            listing=Listing(self.settings.max_times),
        )

    def from_request(self, body):
        return body.word, body.times

    def cost(self, inputs):
        return Cost(output_tokens=inputs[1])

    def run(self, inputs, call):
        call.take_slot()
        word, times = inputs
        call.charge = Charge(output_tokens=1 if word == "once" else times)
        return Echoed([word] * call.charge.tokens)


class Say(Struct):
    to: str
    say: str


class Said(Struct):
    said: str


class Fault(Struct):
    fault: str


class SayAdapter(Adapter):
    format = WireFormat("say", Fault, lambda error: Fault(error.code), "X-Say-Key")

    def decode(self, request):
        body = read_json(request, json.Decoder(Say))
        request.model = next((model for model in self.models if model.name == body.to), None)
        if request.model is None:
            raise RequestError("not_found", "there is no such model")
        return Decoded((body.say, 2))

    def encode(self, request, output):
        return Said(" ".join(output.words))

    def describe(self):
        return Operation(summary="Say", request=Say, reply=Said, errors=("not_found",))


if __name__ == "__main__":
    registry.KINDS["echo"] = registry.Kind("__main__:EchoRoute", "__main__:EchoModel")
    registry.FORMAT_PATHS["/say"] = registry.FormatPath("echo", "__main__:SayAdapter")
    main()
