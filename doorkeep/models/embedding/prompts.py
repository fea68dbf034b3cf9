"""The text that a model expects before each kind of input."""

from collections.abc import Mapping
from dataclasses import dataclass

from doorkeep.errors import DoorkeepError, RequestError
from doorkeep.models.embedding.settings import EmbeddingRoute

_NAMES_FOR_DOCUMENTS = ("document", "passage", "corpus")


@dataclass(frozen=True)
class Prompts:
    # Always with "query" and "document", so that a caller need not know if the model cares.
    by_name: Mapping[str, str]
    default: str

    def for_type(self, input_type: str | None, field: str) -> str:
        """`field` is what an error calls it."""
        if input_type is None:
            return self.default
        if input_type not in self.by_name:
            names = ", ".join(self.by_name)
            raise RequestError("invalid_input", f"{field} must be one of: {names}")
        return self.by_name[input_type]


def read_prompts(
    route: EmbeddingRoute, saved: Mapping[str, str] | None = None, default: str | None = None
) -> Prompts:
    """`saved` and `default` are the folder's."""
    given = {**(saved or {}), **(route.prompts or {})}
    document = next((given[name] for name in _NAMES_FOR_DOCUMENTS if name in given), "")
    by_name = {"query": "", "document": document, **given}
    if route.default_prompt and route.default_prompt not in by_name:
        raise DoorkeepError(
            f"The default_prompt of {route.path} must be one of: {', '.join(by_name)}. "
            "Add others to the route's prompts."
        )
    return Prompts(by_name, by_name.get(route.default_prompt or default or "", ""))
