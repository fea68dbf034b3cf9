"""Every kind of model, and every path of another wire format.

Config tables, reserved paths, routes and the API description follow from these two tables. They
hold import paths, so that a service imports only what it serves.
"""

from typing import NamedTuple


class Kind(NamedTuple):
    # A `Route` subclass. Reading any configuration imports it, so its module must be light.
    settings: str
    # A `Model` subclass.
    model: str


class FormatPath(NamedTuple):
    # The path exists when a route of this kind does, and reaches all such routes.
    kind: str
    # An `Adapter` subclass.
    adapter: str


def _built_in(folder: str, settings: str, model: str) -> Kind:
    package = f"doorkeep.models.{folder}"
    return Kind(f"{package}.settings:{settings}", f"{package}.model:{model}")


# By the name of their table in doorkeep.toml.
KINDS = {
    "classifier": _built_in("tabular", "ClassifierRoute", "TabularModel"),
    "regressor": _built_in("tabular", "RegressorRoute", "TabularModel"),
    "text": _built_in("text", "TextRoute", "TextModel"),
    "llm": _built_in("llm", "LlmRoute", "LlmModel"),
}

FORMAT_PATHS = {
    "/v1/chat/completions": FormatPath("llm", "doorkeep.webapp.formats.openai.chat:ChatAdapter"),
}
