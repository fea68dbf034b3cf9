"""What an embedding model takes and gives, in any wire format."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from doorkeep.models.encoder.runtime import Floats
from doorkeep.models.encoder.text_batch import Texts


@dataclass
class ToEmbed(Texts):
    texts: Sequence[str]
    # Goes before each text.
    prompt: str = ""
    dimensions: int | None = None
    as_base64: bool = False
    # If not, a route that would cut a long text short refuses it.
    may_truncate: bool = True
    # What errors call the list of texts.
    field: str = "input"

    @cached_property
    def sizes(self) -> list[int]:
        return [len(self.prompt) + len(text) for text in self.texts]


@dataclass(frozen=True)
class Embedded:
    inputs: ToEmbed
    # A row for each text.
    vectors: Floats
    tokens: int
    # The indexes of the texts that were cut short, and of those that were read in several windows.
    truncated: Sequence[int] = ()
    windowed: Sequence[int] = ()
