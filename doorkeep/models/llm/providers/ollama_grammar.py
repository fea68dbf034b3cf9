"""Making Ollama call a tool.

It has no `tool_choice`, and its `format` rules out every tool call. Both are had from a `format`
that allows the calls as well, which are then read from the answer.
"""

from typing import Any

import msgspec
from msgspec import Struct

from doorkeep.models.llm.exchange import JsonSchema, NamedTool, Prompt


class WrittenCall(Struct, forbid_unknown_fields=True):
    name: str
    arguments: dict[str, Any]


class CallGrammar:
    def __init__(self, prompt: Prompt) -> None:
        choice, output = prompt.options.tool_choice, prompt.options.response_format
        self._tools = {
            tool.name: tool.parameters
            for tool in prompt.tools
            if not isinstance(choice, NamedTool) or tool.name == choice.name
        }
        self._answer = (output.schema or {"type": "object"}) if output and not choice else None

    @classmethod
    def if_needed(cls, prompt: Prompt) -> "CallGrammar | None":
        choice, output = prompt.options.tool_choice, prompt.options.response_format
        return cls(prompt) if prompt.tools and choice != "none" and (choice or output) else None

    def schema(self) -> JsonSchema:
        parts = {f"tool{number}": schema for number, schema in enumerate(self._tools.values())}
        choices = [_call_schema(name, part) for name, part in zip(self._tools, parts, strict=True)]
        if self._answer is not None:
            parts["answer"] = self._answer
            choices.append({"$ref": "#/$defs/answer"})
        return {"anyOf": choices, "$defs": {name: _moved(parts[name], name) for name in parts}}

    def call_in(self, text: str) -> WrittenCall | None:
        try:
            call = msgspec.json.decode(text, type=WrittenCall)
        except msgspec.DecodeError:
            return None
        return call if call.name in self._tools else None


def _call_schema(name: str, definition: str) -> JsonSchema:
    return {
        "type": "object",
        "properties": {"name": {"const": name}, "arguments": {"$ref": f"#/$defs/{definition}"}},
        "required": ["name", "arguments"],
        "additionalProperties": False,
    }


def _moved(schema: JsonSchema, name: str) -> msgspec.Raw:
    """Its references start from the root, which is now another."""
    written = msgspec.json.encode(schema)
    return msgspec.Raw(written.replace(b'"$ref":"#', b'"$ref":"#/$defs/' + name.encode()))
