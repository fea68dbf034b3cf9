"""What requests for Chat Completions and for Responses have in common."""

from typing import Annotated, Literal

from msgspec import Struct

from doorkeep.models.llm.exchange import JsonOutput, JsonSchema
from doorkeep.models.llm.model import Temperature
from doorkeep.webapp.formats.llm.adapter import LlmRequest
from doorkeep.webapp.formats.llm.fields import (
    UNSUPPORTED,
    AnyObject,
    Probability,
    ToolName,
    Unsupported,
)
from doorkeep.webapp.formats.llm.history import invalid

ImageDetail = Literal["auto", "low", "high", "original"]
FormatType = Literal["text", "json_object", "json_schema"]


class OpenAiStreamOptions(Struct):
    include_usage: bool | None = None


class OpenAiSchema(Struct, forbid_unknown_fields=True, kw_only=True):
    name: ToolName = "output"
    description: str | None = None
    schema: JsonSchema | None = None
    strict: bool | None = None


class OpenAiRequest(LlmRequest, kw_only=True):
    stream_options: OpenAiStreamOptions | None = None
    temperature: Temperature | None = None
    top_p: Probability | None = None
    parallel_tool_calls: bool | None = None

    # Accepted, and never passed on.
    user: str | None = None
    safety_identifier: str | None = None
    metadata: AnyObject | None = None
    store: bool | None = None
    service_tier: str | None = None
    prompt_cache_key: str | None = None
    prompt_cache_retention: str | None = None
    prompt_cache_options: AnyObject | None = None

    # Accepted only with a value that asks for nothing.
    top_logprobs: Annotated[Literal[0] | None, UNSUPPORTED] = None
    moderation: Unsupported = None


def json_output(type: FormatType, described: OpenAiSchema | None, place: str) -> JsonOutput | None:
    if type != "json_schema":
        return JsonOutput() if type == "json_object" else None
    if described is None or described.schema is None:
        raise invalid(f"{place}.schema is required")
    about = {"description": described.description} if described.description else {}
    schema = {**(described.schema or {"type": "object"}), **about}
    return JsonOutput(schema, described.name, bool(described.strict))
