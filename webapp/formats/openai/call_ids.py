"""Tool call IDs that carry the reasoning before the call.

Some providers need their signed reasoning back with a tool's result. Clients of OpenAI's formats
rebuild the conversation from the fields that they know, and the ID is the only opaque one that all
of them keep. Carrying the reasoning in it also leaves the service without state.
"""

import base64
from collections.abc import Sequence
from itertools import takewhile

import msgspec

from doorkeep.models.llm.exchange import Output, Reasoning, ToolCall
from doorkeep.webapp.formats.llm.history import invalid

# How the ID of a reasoning item in a response begins.
REASONING_ID = "rs_"

_MARK = "__reasoning__"
_decode = msgspec.json.Decoder(list[tuple[str, str, str]]).decode


def id_for_caller(call: ToolCall, earlier: Sequence[Output]) -> str:
    since_last_call = takewhile(lambda part: not isinstance(part, ToolCall), reversed(earlier))
    carried = [
        (part.text, part.source, part.signature)
        for part in since_last_call
        if isinstance(part, Reasoning) and part.source
    ]
    if not carried:
        return call.id
    packed = base64.urlsafe_b64encode(msgspec.json.encode(carried[::-1]))
    return call.id + _MARK + packed.rstrip(b"=").decode()


def plain_id(id: str) -> str:
    return id.partition(_MARK)[0]


def reasoning_in(id: str) -> list[Reasoning]:
    if not (packed := id.partition(_MARK)[2]):
        return []
    try:
        return [Reasoning(*fields) for fields in _decode(base64.urlsafe_b64decode(packed + "=="))]
    except (ValueError, msgspec.DecodeError):
        raise invalid("a tool call's ID must be sent back whole, as it came") from None
